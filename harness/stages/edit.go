package stages

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/unwaive/unwaive/harness/textfile"
)

// Resized returns the table with this many shards of the stage; 0 removes it.
func (f *Family) Resized(shards int) (*Table, error) {
	return f.rewritten(f.Name, shards)
}

// Renamed returns the table with the stage under a new name.
func (f *Family) Renamed(name string) (*Table, error) {
	if err := f.table.mustBeFree(name); err != nil {
		return nil, err
	}
	return f.rewritten(name, len(f.Shards))
}

// Copied returns the table with one shard of a new stage, on the same machines and list.
func (f *Family) Copied(name string) (*Table, error) {
	if err := errors.Join(f.table.mustBeFree(name), f.mustBeRegular()); err != nil {
		return nil, err
	}
	edit, err := f.addition(f.definitions[len(f.definitions)-1], name, 1, 1)
	if err != nil {
		return nil, err
	}
	return f.edited([]textfile.Edit{edit}, name, 1, len(f.Shards))
}

// Definition spells, on one line, the first shard of a stage like this one.
func (f *Family) Definition(name string, shards int) string {
	first := f.definitions[0]
	span := textfile.Span{Start: f.file.code[first.first].Start, End: f.file.code[first.last].End}
	if !first.call {
		span.Start--
	}
	return strings.Join(strings.Fields(f.file.excerpt(span, first.rewrite(name, 1, shards))), " ")
}

func (f *Family) mustBeRegular() error {
	if f.irregular {
		return fmt.Errorf("the shards of %s are not written out plainly as 1 to N", f.Name)
	}
	return nil
}

func (t *Table) mustBeFree(name string) error {
	if i := slices.IndexFunc(t.Families, func(f *Family) bool { return f.Name == name }); i >= 0 {
		return fmt.Errorf("the name %s is taken by a stage that runs %s", name, t.Families[i].List)
	}
	disabled := regexp.MustCompile(`["']` + regexp.QuoteMeta(name) + `(-\d+)?["']`)
	for _, file := range t.Files {
		if slices.ContainsFunc(file.comments, func(c token) bool { return disabled.MatchString(c.text) }) {
			return fmt.Errorf("%s is commented out, perhaps for a reason", name)
		}
	}
	return nil
}

// mustBeUnused refuses to take away a name that other code holds.
func (f *Family) mustBeUnused(names []string) error {
	for _, file := range f.table.Files {
		for _, used := range file.code {
			own := func(d *definition) bool { return file == f.file && d.name == used }
			if used.kind == quoted && slices.Contains(names, used.text) && !slices.ContainsFunc(f.definitions, own) {
				return fmt.Errorf("%s is also named at %s:%d", used.text, file.Path, file.lineOf(used.Start))
			}
		}
	}
	return nil
}

func (f *Family) rewritten(name string, shards int) (*Table, error) {
	lost, kept := f.Shards[min(shards, len(f.Shards)):], shards
	if name != f.Name {
		lost, kept = f.Shards, 0
	}
	if err := errors.Join(f.mustBeRegular(), f.mustBeUnused(lost)); err != nil {
		return nil, err
	}
	var edits []textfile.Edit
	for i, defined := range f.definitions {
		if i < shards {
			edits = append(edits, defined.rewrite(name, i+1, shards)...)
			continue
		}
		first, last, alone := f.file.lines(defined)
		if !alone {
			return nil, f.crowded()
		}
		edits = append(edits, textfile.Edit{Span: f.file.Between(first, last)})
	}
	final := f.definitions[len(f.definitions)-1]
	for shard := len(f.definitions) + 1; shard <= shards && !final.call; shard++ {
		edit, err := f.addition(final, name, shard, shards)
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit)
	}
	// Groovy takes [] for a list, and adding a map to it fails.
	if code, first := f.file.code, f.definitions[0].first; shards == 0 && first > 0 && final.last+1 < len(code) &&
		code[first-1].is("[") && code[final.last+1].is("]") && final.last-first < len(f.definitions)*(final.last-final.first+2) {
		return nil, fmt.Errorf("%s is all that its map holds", f.Name)
	}
	if shards > len(f.definitions) && !final.call && !f.file.code[final.last].is(",") {
		end := f.file.code[final.last].End
		edits = append([]textfile.Edit{{Span: textfile.Span{Start: end, End: end}, Text: ","}}, edits...)
	}
	return f.edited(edits, name, shards, kept)
}

func (f *Family) crowded() error {
	return fmt.Errorf("%s does not stand on lines of its own", f.Name)
}

// rewrite gives a definition a name and its place among the shards.
func (d *definition) rewrite(name string, shard, shards int) []textfile.Edit {
	edits := []textfile.Edit{{Span: d.name.Span, Text: name}, {Span: d.shards.Span, Text: strconv.Itoa(shards)}, {Span: d.shard.Span, Text: strconv.Itoa(shard)}}
	if !d.call {
		edits[0].Text = shardName(name, shard)
	}
	return slices.DeleteFunc(edits, func(edit textfile.Edit) bool { return edit.Span == textfile.Span{} })
}

func (f *File) excerpt(span textfile.Span, edits []textfile.Edit) string {
	return string(f.Splice(append(edits, textfile.Edit{Span: textfile.Span{End: span.Start}}, textfile.Edit{Span: textfile.Span{Start: span.End, End: len(f.Bytes)}})...))
}

// addition returns the edit that puts a changed copy of a definition beside it.
func (f *Family) addition(model *definition, name string, shard, shards int) (textfile.Edit, error) {
	first, last, alone := f.file.lines(model)
	if !alone {
		return textfile.Edit{}, f.crowded()
	}
	closing := f.file.code[model.last]
	text := f.file.excerpt(textfile.Span{Start: f.file.Lines[first-1].Start, End: closing.End}, model.rewrite(name, shard, shards))
	if !model.call && !closing.is(",") {
		text += ","
		// After a last row without a comma, another stage goes in front.
		if name != f.Name {
			last = f.file.lineOf(f.definitions[0].name.Start) - 1
		}
	}
	return f.file.InsertAfter(last, strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })...), nil
}

// edited makes the edits and reads the result back: it must have shards of name
// and kept of f, and every other stage as before.
func (f *Family) edited(edits []textfile.Edit, name string, shards, kept int) (*Table, error) {
	file, err := Parse(f.file.Path, f.file.Splice(edits...))
	if err != nil {
		return nil, err
	}
	files := slices.Clone(f.table.Files)
	files[slices.Index(files, f.file)] = file
	table := f.table.with(files)
	wanted := f.Shards[:min(kept, len(f.Shards))]
	if name == f.Name {
		wanted = nil
	}
	wanted = slices.Clone(wanted)
	for shard := 1; shard <= shards; shard++ {
		wanted = append(wanted, shardName(name, shard))
	}
	wanted = append(wanted, f.table.shards(f)...)
	slices.Sort(wanted)
	if changed := table.Find(name, f.List); !slices.Equal(wanted, table.shards(nil)) || (changed != nil && changed.irregular) {
		return nil, fmt.Errorf("%s does not read back as it should after the edit", name)
	}
	return table, nil
}

func (t *Table) shards(except *Family) []string {
	var names []string
	for _, family := range t.Families {
		if family != except {
			names = append(names, family.Shards...)
		}
	}
	slices.Sort(names)
	return names
}
