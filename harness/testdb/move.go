package testdb

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/textfile"
)

// Move says where an entry is to run.
type Move struct {
	// To is configs.PreMerge or configs.PostMerge.
	To string
	// Keep lets it go on running where it does.
	Keep bool
	// After is the entry that it is to follow in its new block: "" for none. If
	// After is nil or not there, it goes last.
	After *string
}

// Moved returns the entry's file with the entry in a twin of its block, which is
// made if there is none. No block is left empty, no neighbour changes its stage,
// and no comment is lost. An error says why the YAML cannot be edited safely.
func (e *Entry) Moved(move Move) (*File, error) {
	file := e.Block.File
	unsafe := fmt.Errorf("%s:%d is laid out in a way that cannot be edited line by line (a flow list or an anchor)", file.Path, e.Line)
	if e.Span == (textfile.Span{}) {
		return nil, unsafe
	}
	edits, ok := e.moveEdits(move)
	if !ok {
		return nil, unsafe
	}
	moved, err := Parse(file.Path, file.Splice(edits...))
	if err != nil || len(moved.Damage) > len(file.Damage) || !maps.Equal(moved.schedule(nil, move), file.schedule(e, move)) {
		return nil, unsafe
	}
	return moved, nil
}

func (e *Entry) moveEdits(move Move) ([]textfile.Edit, bool) {
	block, file := e.Block, e.Block.File
	there := slices.ContainsFunc(file.Blocks, func(other *Block) bool {
		return other != block && other.RunsIn(move.To) && other.lists(e.ID) && other.Condition() == block.Condition()
	})
	twin := block.twin(move.To)
	alone := len(block.Entries) == 1 && !move.Keep
	// A block with nothing else in it changes its stage, and its comments stay true.
	if alone && !there && (twin == nil || block.commented()) {
		edit, ok := block.restage(move.To)
		return []textfile.Edit{edit}, ok
	}
	var edits []textfile.Edit
	switch {
	case alone:
		edits = block.removal()
	case !move.Keep:
		edits = append(edits, textfile.Edit{Span: e.Span})
	}
	switch {
	case there:
	case twin != nil:
		edits = append(edits, twin.insertion(e, move.After))
	default:
		lines, ok := block.copyFor(e, move.To)
		if !ok {
			return nil, false
		}
		edits = append(edits, file.InsertAfter(block.end(), lines...))
	}
	return file.joined(edits), true
}

// joined mends the one clash of edits: lines added after a last line that has no
// line end and is cut would start with a blank one.
func (f *File) joined(edits []textfile.Edit) []textfile.Edit {
	if n := len(edits); n > 1 && edits[n-1].Start == len(f.Bytes) && edits[n-2].End == len(f.Bytes) {
		edits[n-1].Text = strings.TrimLeft(edits[n-1].Text, "\r\n")
	}
	return edits
}

func (b *Block) lists(id string) bool {
	return slices.ContainsFunc(b.Entries, func(entry *Entry) bool { return entry.ID == id })
}

// end is the block's last line, with the comments that are indented under it.
func (b *Block) end() int {
	lines, end := b.File.Lines, b.LastLine
	dash := indentation(lines[b.Line-1].Text)
	for end < len(lines) && isComment(lines[end].Text) && indentation(lines[end].Text) > dash {
		end++
	}
	return end
}

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }

// commented reports a comment that would not travel with the block's one entry.
func (b *Block) commented() bool {
	entry := b.Entries[0]
	others := slices.Concat(b.File.Texts(b.Line, entry.Line-1), b.File.Texts(entry.LastLine+1, b.end()))
	return slices.ContainsFunc(others, func(line string) bool { return strings.Contains(line, "#") })
}

// removal cuts the block, and leaves its comments and blank lines.
func (b *Block) removal() []textfile.Edit {
	var edits []textfile.Edit
	for _, line := range b.File.Lines[b.Line-1 : b.LastLine] {
		if !isComment(line.Text) && strings.TrimSpace(line.Text) != "" {
			edits = append(edits, textfile.Edit{Span: line.Span})
		}
	}
	return edits
}

func (b *Block) insertion(entry *Entry, after *string) textfile.Edit {
	line := b.Entries[len(b.Entries)-1].LastLine
	if after != nil && *after == "" {
		line = b.Entries[0].Line - 1
	}
	for _, other := range b.Entries {
		if after != nil && other.ID == *after {
			line = other.LastLine
		}
	}
	lines := entry.Block.File.Texts(entry.Line, entry.LastLine)
	old, margin := indentation(lines[0]), strings.Repeat(" ", indentation(b.File.Lines[b.Entries[0].Line-1].Text))
	for i, text := range lines {
		lines[i] = margin + text[min(old, indentation(text)):]
	}
	return b.File.InsertAfter(line, lines...)
}

// restage returns the edit that makes the block run in just stage.
func (b *Block) restage(stage string) (textfile.Edit, bool) {
	condition := textfile.Field(b.node, "condition")
	if value := textfile.Field(condition, "terms", "stage"); value != nil {
		if value.Line < b.Line || value.Line > b.LastLine {
			return textfile.Edit{}, false
		}
		line := b.File.Lines[value.Line-1]
		column := len(string([]rune(line.Text)[:min(value.Column-1, len([]rune(line.Text)))]))
		offset := strings.Index(line.Text[min(column, len(line.Text)):], value.Value)
		start := line.Start + column + offset
		return textfile.Edit{Span: textfile.Span{Start: start, End: start + len(value.Value)}, Text: stage}, offset >= 0
	}
	mapping, lines := textfile.Field(condition, "terms"), []string{"stage: " + stage}
	if mapping == nil {
		mapping, lines = condition, []string{"terms:", "  stage: " + stage}
	}
	if mapping == nil || mapping.Kind != yaml.MappingNode || mapping.Style&yaml.FlowStyle != 0 || mapping.Content[0].Line <= b.Line || mapping.Content[0].Line > b.LastLine {
		return textfile.Edit{}, false
	}
	first := mapping.Content[0]
	for i := range lines {
		lines[i] = strings.Repeat(" ", first.Column-1) + lines[i]
	}
	return b.File.InsertAfter(first.Line-1, lines...), true
}

// copyFor returns the lines of a new twin for stage that holds only entry.
func (b *Block) copyFor(entry *Entry, stage string) ([]string, bool) {
	restage, ok := b.restage(stage)
	if !ok {
		return nil, false
	}
	// The list's comments are about the neighbours, so they are not copied.
	edits := []textfile.Edit{restage, {Span: textfile.Span{End: b.Span.Start}}, {Span: textfile.Span{Start: b.Span.End, End: len(b.File.Bytes)}}}
	for number := b.TestsLine + 1; number <= b.Entries[len(b.Entries)-1].LastLine; number++ {
		line := b.File.Lines[number-1]
		if restage.Start >= line.Start && restage.Start < line.End {
			return nil, false
		}
		if number < entry.Line || number > entry.LastLine {
			edits = append(edits, textfile.Edit{Span: line.Span})
		}
	}
	copied, err := textfile.NewDocument(b.File.Path, b.File.Splice(edits...))
	return copied.Texts(1, len(copied.Lines)), err == nil
}

// slot is one test in one stage under one condition.
type slot struct{ condition, stage, id string }

// schedule is what the file runs where, as it will be once moved, unless nil, has moved.
// Comparing it before and after an edit proves that the edit did just what was meant.
func (f *File) schedule(moved *Entry, move Move) map[slot]bool {
	slots := map[slot]bool{}
	for _, block := range f.Blocks {
		condition := block.Condition()
		for _, entry := range block.Entries {
			for _, stage := range []string{configs.PreMerge, configs.PostMerge} {
				runs := block.RunsIn(stage)
				if entry == moved {
					runs = stage == move.To || (runs && move.Keep)
				}
				if runs {
					slots[slot{condition, stage, entry.ID}] = true
				}
			}
		}
	}
	return slots
}
