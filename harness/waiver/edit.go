package waiver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/textfile"
)

// Skip returns the line that skips test within scope ("" for everywhere). It is
// an error when CI would read that line as anything else.
func Skip(scope, test, reason string) (string, error) {
	wanted := Waiver{Waiver: record.Waiver{Scope: scope, Test: test}}
	line := fmt.Sprintf("%s SKIP (%s)", wanted.ScopedTest(), reason)
	got, ok := parseLine(line)
	if !ok || strings.ContainsAny(line, "\r\n\t\x00") || got.Problem+got.Warning != "" || got.Scope != scope || got.Test != test || got.Reason != reason {
		return "", fmt.Errorf("CI would misread the waiver %q; an id or a reason cannot hold a #, a tab or a marker, nor a reason a )", line)
	}
	return line, nil
}

// Retarget returns one of the file's lines for another scope and test, with its
// marker, reason and comment as they are. It returns false when CI would misread that.
func (f *File) Retarget(line Waiver, scope, test string) (Waiver, string, bool) {
	_, tail, _ := strings.Cut(f.Lines[line.Line-1].Text, " "+line.Marker)
	wanted := Waiver{Waiver: record.Waiver{Scope: scope, Test: test}}
	text := wanted.ScopedTest() + " " + line.Marker + tail
	got, ok := parseLine(text)
	return got, text, ok && got.Problem == "" && got.Scope == scope && got.Test == test && got.Reason == line.Reason
}

// Edited returns the file without the lines numbered in remove and with the lines
// of add, less any whose scope and test it has already. A sorted file stays
// sorted; in another, the new lines go at the end. No other byte changes.
func (f *File) Edited(remove []int, add []string) (*File, error) {
	var cuts []textfile.Edit
	for _, number := range slices.Compact(slices.Sorted(slices.Values(remove))) {
		cuts = append(cuts, textfile.Edit{Span: f.Lines[number-1].Span})
	}
	cut, err := Parse(f.Path, f.Splice(cuts...))
	if err != nil || len(add) == 0 {
		return cut, err
	}
	return Parse(f.Path, cut.Splice(cut.insertions(add)...))
}

func (f *File) insertions(add []string) []textfile.Edit {
	present := map[string]bool{}
	texts := make([]string, len(f.Waivers))
	for i, waiver := range f.Waivers {
		present[waiver.ScopedTest()] = present[waiver.ScopedTest()] || waiver.Problem == ""
		texts[i] = f.Lines[waiver.Line-1].Text
	}
	sorted := slices.IsSorted(texts)
	var edits []textfile.Edit
	for _, text := range slices.Sorted(slices.Values(add)) {
		waiver, ok := parseLine(text)
		if !ok || present[waiver.ScopedTest()] {
			continue
		}
		present[waiver.ScopedTest()] = true
		after := len(f.Lines)
		if place, _ := slices.BinarySearch(texts, text); sorted && place > 0 {
			after = f.Waivers[place-1].Line
		} else if sorted && len(texts) > 0 {
			after = f.Waivers[0].Line - 1
		}
		edits = append(edits, f.InsertAfter(after, text))
	}
	return edits
}
