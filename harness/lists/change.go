package lists

import (
	"bytes"
	"fmt"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"
	"github.com/aymanbagabas/go-udiff/myers"

	"github.com/unwaive/unwaive/harness/textfile"
)

// Change is what a draft does to one file.
type Change struct {
	// Path is relative to the checkout.
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	// Diff is unified, as git apply takes it.
	Diff string `json:"diff"`

	before, after []byte
}

// Changes returns the files that differ, in the order in which they are written.
// The waivers come last, so that no case is set free before its stage is ready.
func (d *Draft) Changes() ([]Change, error) {
	var documents []textfile.Document
	if d.Table != nil {
		for _, file := range d.Table.Files {
			documents = append(documents, file.Document)
		}
	}
	for _, list := range d.lists {
		documents = append(documents, list.Document)
	}
	changes := []Change{}
	for _, edited := range append(documents, d.waivers.Document) {
		saved := d.saved[edited.Path]
		original, err := textfile.NewDocument(edited.Path, saved)
		if err != nil {
			return nil, err
		}
		if bytes.Equal(original.Bytes, edited.Bytes) {
			continue
		}
		change := Change{Path: d.Relative(edited.Path), before: saved}
		// A UTF-16 file with a flaw would not come back byte for byte.
		if again, err := textfile.EncodeLike(saved, original.Bytes); err != nil || !bytes.Equal(again, saved) {
			return nil, fmt.Errorf("%s: its UTF-16 is damaged; save it as UTF-8", edited.Path)
		}
		if change.after, err = textfile.EncodeLike(saved, edited.Bytes); err != nil {
			return nil, fmt.Errorf("%s: %w; save it as UTF-8", edited.Path, err)
		}
		if err := change.describe(original, edited); err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// maxExactLines bounds the memory of an exact diff. The quick one shows lines
// that did not change once there are more than about a hundred that did.
const maxExactLines = 3000

func (c *Change) describe(original, edited textfile.Document) (err error) {
	compare := myers.ComputeEdits //nolint:staticcheck // deprecated, but the library's only exact diff
	if len(original.Lines)+len(edited.Lines) > maxExactLines {
		compare = udiff.Lines
	}
	before := diffable(original)
	if c.Diff, err = udiff.ToUnified("a/"+c.Path, "b/"+c.Path, before, compare(before, diffable(edited)), udiff.DefaultContextLines); err != nil {
		return fmt.Errorf("%s: %w", c.Path, err)
	}
	for _, line := range strings.Split(c.Diff, "\n")[2:] {
		if strings.HasPrefix(line, "+") {
			c.Added++
		} else if strings.HasPrefix(line, "-") {
			c.Removed++
		}
	}
	return nil
}

// diffable keeps a file whose lines end in a bare \r from showing as one line.
func diffable(document textfile.Document) string {
	text := string(document.Bytes)
	if strings.Contains(text, "\n") {
		return text
	}
	return strings.ReplaceAll(text, "\r", "\n")
}
