package logscan

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

const (
	blockBytes = 256 << 10
	// marginBytes of text stay in view on both sides of a block, so that a line
	// and its neighbours can be read wherever the block was cut.
	marginBytes = 16 << 10
	// maxEscapeBytes is the longest terminal escape sequence that is removed.
	maxEscapeBytes = 64
	escape         = 0x1b
	// padding gives a log's first and last line a separator on both sides.
	padding     = "\n\n\n\n"
	windowBytes = blockBytes + 2*marginBytes + maxEscapeBytes + len(padding)
)

var windowBuffers = sync.Pool{New: func() any { return new([windowBytes]byte) }}

// A window slides over a log, from which it removes colour codes and non-breaking spaces.
type window struct {
	source io.Reader
	buffer *[windowBytes]byte
	// text[from:to] is still to be searched; the rest is margin.
	text     []byte
	from, to int
	// cutEscape is the start of an escape sequence or character that the last read ended in.
	cutEscape []byte
	// text[counted] is on line number lines.
	counted, lines int
	// returnsEndLines is set for a file whose lines end in a carriage return alone.
	returnsEndLines bool
	ended           bool
	err             error
}

func newWindow(source io.Reader) *window {
	buffer := windowBuffers.Get().(*[windowBytes]byte)
	return &window{source: source, buffer: buffer, text: append(buffer[:0], '\n')}
}

func (w *window) release() { windowBuffers.Put(w.buffer) }

// advance brings in the next block, and reports false when there is none.
func (w *window) advance() bool {
	if w.ended {
		return false
	}
	if spent := w.from - marginBytes; spent > 0 {
		w.lineNumber(max(spent, w.counted))
		w.text = w.buffer[:copy(w.buffer[:], w.text[spent:])]
		w.from, w.counted = w.from-spent, w.counted-spent
	}
	kept := len(w.text)
	w.text = append(w.text, w.cutEscape...)
	read, err := fill(w.source, w.buffer[len(w.text):windowBytes-len(padding)])
	fresh := w.buffer[kept : len(w.text)+read]
	plain, cut := plainText(fresh)
	w.cutEscape = append(w.cutEscape[:0], cut...)
	if kept == 1 {
		w.returnsEndLines = bytes.IndexByte(plain, '\n') < 0 && bytes.IndexByte(plain, '\r') > 0 && !bytes.Contains(plain, []byte("%|"))
	}
	if w.returnsEndLines {
		copy(plain, bytes.ReplaceAll(plain, []byte{'\r'}, []byte{'\n'}))
	}
	w.text = w.buffer[:kept+len(plain)]
	w.to = max(w.from, len(w.text)-marginBytes)
	if err != nil {
		w.ended, w.to = true, len(w.text)
		w.text = append(w.text, padding...)
		if !errors.Is(err, io.EOF) {
			w.err = err
		}
	}
	return true
}

// fill differs from io.ReadFull in that a source's own io.ErrUnexpectedEOF,
// such as a truncated gzip file's, can be told from a plain end.
func fill(source io.Reader, buffer []byte) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var read int
		read, err = source.Read(buffer[filled:])
		filled += read
	}
	return filled, err
}

// lineNumber counts as grep does: a carriage return starts no new line.
func (w *window) lineNumber(at int) int {
	if at < w.counted {
		return w.lines - bytes.Count(w.text[at:w.counted], []byte{'\n'})
	}
	w.lines += bytes.Count(w.text[w.counted:at], []byte{'\n'})
	w.counted = at
	return w.lines
}

const noBreakSpace = "\u00a0"

// plainText is stripEscapes, and also makes ordinary spaces of the non-breaking
// ones in a log that was copied from a web page.
func plainText(text []byte) (plain, cut []byte) {
	plain, cut = stripEscapes(text)
	if last := len(plain) - 1; cut == nil && last >= 0 && plain[last] == noBreakSpace[0] {
		plain, cut = plain[:last], plain[last:]
	}
	if bytes.Contains(plain, []byte(noBreakSpace)) {
		plain = plain[:copy(plain, bytes.ReplaceAll(plain, []byte(noBreakSpace), []byte{' '}))]
	}
	return plain, cut
}

// stripEscapes removes escape sequences in place. If text ends inside one,
// that part is returned as cut.
func stripEscapes(text []byte) (plain, cut []byte) {
	kept := bytes.IndexByte(text, escape)
	if kept < 0 {
		return text, nil
	}
	for rest := text[kept:]; len(rest) > 0; {
		length := escapeLength(rest)
		if length > len(rest) {
			return text[:kept], rest
		}
		rest = rest[length:]
		next := bytes.IndexByte(rest, escape)
		if next < 0 {
			next = len(rest)
		}
		kept += copy(text[kept:], rest[:next])
		rest = rest[next:]
	}
	return text[:kept], nil
}

// escapeLength measures the sequence that text starts with. The result is
// beyond len(text) when the sequence is not complete.
func escapeLength(text []byte) int {
	switch {
	case len(text) < 2:
		return 2
	case text[1] == '(' && (len(text) == 2 || text[2] == 'B'):
		return 3
	case text[1] != '[':
		return 1
	}
	for i := 2; i < maxEscapeBytes; i++ {
		switch {
		case i == len(text), text[i] >= '@' && text[i] <= '~':
			return i + 1
		case text[i] < '0' || text[i] > '?':
			return i
		}
	}
	return 1
}
