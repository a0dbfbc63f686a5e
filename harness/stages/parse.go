package stages

import (
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/unwaive/unwaive/harness/textfile"
)

// helper is the function that yields a stage for each test of a list.
const helper = "buildStageConfigs"

// maxDefinitionTokens keeps a bracket that never closes from costing the whole file each time.
const maxDefinitionTokens = 200

// File is a Groovy file that may define stages.
type File struct {
	textfile.Document
	code, comments []token
	definitions    []*definition
}

// definition is a map row, "name": [platform, list, shard, shards, …], or a call,
// helper("name", platform, list, shards, …). An argument that is an expression is the zero token.
type definition struct {
	call                      bool
	name, list, shard, shards token
	// first and last index the File's code; last takes in a row's comma.
	first, last int
}

var stageName = regexp.MustCompile(`^[-+\w\[\]]+$`)

// Parse reads a Groovy file in memory.
func Parse(path string, raw []byte) (*File, error) {
	document, err := textfile.NewDocument(path, raw)
	if err != nil {
		return nil, err
	}
	file := &File{Document: document}
	for _, token := range lex(document.Bytes) {
		if token.kind == comment {
			file.comments = append(file.comments, token)
		} else {
			file.code = append(file.code, token)
		}
	}
	for at := 0; at+2 < len(file.code); at++ {
		if found := file.definitionAt(at); found != nil && found.name.kind == quoted && found.list.kind == quoted && stageName.MatchString(found.name.text) {
			file.definitions, at = append(file.definitions, found), found.last
		}
	}
	return file, nil
}

func (f *File) definitionAt(at int) *definition {
	switch head := f.code[at]; {
	case head.kind == quoted && f.code[at+1].is(":") && f.code[at+2].is("["):
		args, last := f.arguments(at + 2)
		if len(args) < 4 || args[2].kind == quoted || args[3].kind == quoted {
			return nil
		}
		if _, numbered := args[2].number(); !numbered && !shardSuffix.MatchString(head.text) {
			return nil
		}
		if last+1 < len(f.code) && f.code[last+1].is(",") {
			last++
		}
		return &definition{name: head, list: args[1], shard: args[2], shards: args[3], first: at, last: last}
	case head.kind == word && head.text == helper && f.code[at+1].is("("):
		if args, last := f.arguments(at + 1); len(args) >= 4 {
			return &definition{call: true, name: args[0], list: args[2], shards: args[3], first: at, last: last}
		}
	}
	return nil
}

// arguments reads the list that opens at code[open], and returns where it closes.
func (f *File) arguments(open int) (args []token, last int) {
	depth, start := 0, open+1
	for at := open; at < min(len(f.code), open+maxDefinitionTokens); at++ {
		switch current := f.code[at]; {
		case current.is("["), current.is("("), current.is("{"):
			depth++
		case current.is("]"), current.is(")"), current.is("}"):
			depth--
		}
		if depth == 0 || (depth == 1 && f.code[at].is(",")) {
			if at-start == 1 {
				args = append(args, f.code[start])
			} else if at > start {
				args = append(args, token{})
			}
			start = at + 1
		}
		if depth == 0 {
			return args, at
		}
	}
	return nil, 0
}

// lineOf returns the number of the line that holds a byte.
func (f *File) lineOf(offset int) int {
	return 1 + sort.Search(len(f.Lines)-1, func(i int) bool { return f.Lines[i].End > offset })
}

// addsToMap is what stands before the helper in a statement of its own.
var addsToMap = regexp.MustCompile(`^\s*[\w.@]+\s*\+=\s*[\w.@]*$`)

// lines returns the first and last line of a definition, and whether they hold
// nothing else, so that they can be cut or copied.
func (f *File) lines(d *definition) (first, last int, alone bool) {
	first, last = f.lineOf(f.code[d.first].Start), f.lineOf(f.code[d.last].Start)
	next := d.last + 1
	if d.call && next < len(f.code) && f.code[next].is(";") {
		next++
	}
	endsLine := next == len(f.code) || (f.lineOf(f.code[next].Start) > last && !f.code[next].is(".") && !f.code[next].is("+") && !f.code[next].is(","))
	lead := string(f.Bytes[f.Lines[first-1].Start:f.code[d.first].Start])
	startsLine := strings.Trim(lead, " \t\"'") == ""
	if d.call {
		startsLine = addsToMap.MatchString(lead) && f.startsStatement(d, first)
	}
	opensComment := slices.ContainsFunc(f.comments, func(c token) bool { return f.lineOf(c.Start) == last && f.lineOf(c.End) > last })
	return first, last, startsLine && endsLine && !opensComment
}

// startsStatement rules out the body of an if or else that has no braces.
func (f *File) startsStatement(d *definition, line int) bool {
	before := d.first
	for before >= 0 && f.lineOf(f.code[before].Start) == line {
		before--
	}
	if before < 0 {
		return true
	}
	previous := strings.TrimSpace(f.Lines[f.lineOf(f.code[before].Start)-1].Text)
	return f.code[before].is("{") || f.code[before].is("}") || !bareControl.MatchString(previous)
}

var bareControl = regexp.MustCompile(`^(\}\s*)?(if|else|for|while)\b`)
