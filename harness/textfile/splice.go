package textfile

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// Edit puts Text in the place of Span. An empty span inserts; an empty text cuts.
type Edit struct {
	Span
	Text string
}

// Splice returns the document's bytes with edits, which must not overlap, made.
// Insertions at one place keep their order.
func (d Document) Splice(edits ...Edit) []byte {
	edits = slices.Clone(edits)
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) })
	spliced := make([]byte, 0, len(d.Bytes))
	done := 0
	for _, edit := range edits {
		spliced = append(append(spliced, d.Bytes[done:edit.Start]...), edit.Text...)
		done = edit.End
	}
	return append(spliced, d.Bytes[done:]...)
}

// InsertAfter returns the edit that adds lines after a line, counted from 1, or
// before the first for 0. They end as their neighbour does, so a file that lacks
// its last line end goes on lacking it.
func (d Document) InsertAfter(line int, lines ...string) Edit {
	ending := d.endingNear(line)
	text := strings.Join(lines, ending)
	switch {
	case len(d.Lines) == 0:
		return Edit{Span{len(d.Bytes), len(d.Bytes)}, text + ending}
	case line == 0:
		return Edit{Span{d.Lines[0].Start, d.Lines[0].Start}, text + ending}
	}
	end := d.Lines[line-1].End
	if d.ending(line) == "" {
		return Edit{Span{end, end}, ending + text}
	}
	return Edit{Span{end, end}, text + ending}
}

// Texts returns the lines first to last, counted from 1, without their ends.
func (d Document) Texts(first, last int) []string {
	var texts []string
	for _, line := range d.Lines[first-1 : last] {
		texts = append(texts, line.Text)
	}
	return texts
}

func (d Document) ending(number int) string {
	line := d.Lines[number-1]
	return string(d.Bytes[line.Start+len(line.Text) : line.End])
}

func (d Document) endingNear(line int) string {
	for number := min(max(line, 1), len(d.Lines)); number > 0; number-- {
		if ending := d.ending(number); ending != "" {
			return ending
		}
	}
	return "\n"
}

// EncodeLike returns a Document's edited bytes in the encoding of the file as it was saved.
func EncodeLike(saved, edited []byte) ([]byte, error) {
	for mark, order := range map[string]unicode.Endianness{"\xff\xfe": unicode.LittleEndian, "\xfe\xff": unicode.BigEndian} {
		if bytes.HasPrefix(saved, []byte(mark)) {
			return unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes(edited)
		}
	}
	return edited, nil
}
