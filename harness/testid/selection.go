package testid

import (
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/shlex"
)

// Selection is what an id asks pytest to run.
type Selection struct {
	// Targets are folders, files and node ids.
	Targets []string
	// Excluded holds the values of --ignore and --deselect.
	Excluded []string
	// Keywords and Marks are the expressions of -k and -m.
	Keywords, Marks string
}

// Select takes an id apart. Only a unit id can hold more than one node id.
func Select(id string) Selection {
	if IsUnit(id) && strings.ContainsAny(id, " \t'\"\\") {
		if words, err := shlex.Split(id); err == nil && !bareNode(id) {
			return selectWords(words)
		}
	}
	return Selection{Targets: []string{strings.TrimRight(id, "/")}}
}

// bareNode recognises one node id whose parameters hold unquoted spaces or
// quotes, as a waiver of an inner test spells it.
func bareNode(id string) bool {
	name, parameters, _ := strings.Cut(id, "[")
	return strings.HasSuffix(parameters, "]") && !strings.ContainsAny(name, " \t'\"") &&
		!strings.Contains(parameters, "] "+UnitPrefix) && !strings.Contains(parameters, "] -")
}

func selectWords(words []string) Selection {
	var selection Selection
	for i := 0; i < len(words); i++ {
		option, value := splitOption(words[i])
		if value == "" && i+1 < len(words) && slices.Contains([]string{"-k", "-m", "--ignore", "--deselect"}, option) {
			i++
			value = words[i]
		}
		switch {
		case option == "-k":
			selection.Keywords = value
		case option == "-m":
			selection.Marks = value
		case option == "--ignore", option == "--deselect":
			selection.Excluded = append(selection.Excluded, strings.TrimRight(value, "/"))
		case option == "" && IsUnit(value):
			selection.Targets = append(selection.Targets, strings.TrimRight(value, "/"))
		}
	}
	return selection
}

func splitOption(word string) (option, value string) {
	switch {
	case strings.HasPrefix(word, "--"):
		option, value, _ = strings.Cut(word, "=")
		return option, value
	case strings.HasPrefix(word, "-") && len(word) >= 2:
		return word[:2], strings.TrimPrefix(word[2:], "=")
	}
	return "", word
}

// Filtered reports whether the selection leaves out some of its targets' tests.
func (s Selection) Filtered() bool {
	return s.Keywords != "" || s.Marks != "" || len(s.Excluded) > 0
}

// Answer is a truth value that the names alone may not settle.
type Answer int

// The answers, ordered so that "and" is min and "or" is max.
const (
	No Answer = iota
	Maybe
	Yes
)

// Runs says whether the selection runs the tests of node.
func (s Selection) Runs(node string) Answer {
	containers := Containers(node)
	holds := func(target string) bool { return slices.Contains(containers, target) }
	if !slices.ContainsFunc(s.Targets, holds) || slices.ContainsFunc(s.Excluded, holds) {
		return No
	}
	answer := Yes
	if s.Marks != "" {
		answer = Maybe
	}
	if s.Keywords != "" {
		answer = min(answer, matchKeywords(s.Keywords, node))
	}
	return answer
}

// ForList returns id as a test list must spell it. The wrapper splits a unit
// id as a shell would, so spaces and quotes in parameters need quoting.
func ForList(id string) string {
	name, parameters, _ := strings.Cut(id, "[")
	if IsUnit(id) && bareNode(id) && strings.ContainsAny(parameters, " \t'\"\\") {
		return name + shellescape.Quote("["+parameters)
	}
	return id
}
