package gitrepo

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// ErrUnknownCommit says that a checkout does not hold a commit.
var ErrUnknownCommit = errors.New("no such commit")

// errShallow says that a shallow clone lacks the history to answer.
var errShallow = errors.New("the clone is shallow; run `git fetch --unshallow`")

// ResolveCommit returns the full hash of a revision, such as a short hash or a tag.
func ResolveCommit(dir, revision string) (string, error) {
	top, err := topLevel(dir)
	if err != nil {
		return "", err
	}
	unknown := fmt.Errorf("%q: %w in %s; check the spelling, or fetch it", revision, ErrUnknownCommit, dir)
	if revision == "" || strings.ContainsAny(revision[:1], "-^") {
		return "", unknown
	}
	commit, err := git(top, "rev-parse", "--quiet", "--verify", revision+"^{commit}")
	if saidNo(err) {
		return "", unknown
	}
	return commit, err
}

// IsAncestor reports whether the history of descendant holds ancestor. A commit
// is its own ancestor.
func IsAncestor(dir, ancestor, descendant string) (bool, error) {
	older, err := ResolveCommit(dir, ancestor)
	if err != nil {
		return false, err
	}
	newer, err := ResolveCommit(dir, descendant)
	if err != nil {
		return false, err
	}
	_, err = git(dir, "merge-base", "--is-ancestor", older, newer)
	if !saidNo(err) {
		return err == nil, err
	}
	// Two commits with no common history in a shallow clone may be joined beyond its edge.
	if _, err := git(dir, "merge-base", older, newer); saidNo(err) && shallow(dir) {
		return false, fmt.Errorf("%s: %w", dir, errShallow)
	}
	return false, nil
}

func shallow(dir string) bool {
	answer, err := git(dir, "rev-parse", "--is-shallow-repository")
	return err == nil && answer == "true"
}

// LineDates returns when each line of a file was committed, by line number from
// 1. It leaves out lines that are not committed, and those that reach back to
// the edge of a shallow clone, whose age is unknown.
func LineDates(file string) (map[int]time.Time, error) {
	dir, name := filepath.Split(physical(file))
	if _, err := topLevel(dir); err != nil {
		return nil, err
	}
	// -M keeps the date of a line that sorting the file has moved.
	blame, err := git(dir, "blame", "--line-porcelain", "--no-root", "-w", "-M", "--", name)
	if err != nil {
		return nil, err
	}
	edgeIsUnknown := shallow(dir)
	dates := map[int]time.Time{}
	number, known, header := 1, false, true
	var date time.Time
	for line := range strings.Lines(blame) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch {
		case header:
			header, known = false, strings.Trim(key, "0") != ""
		case line[0] == '\t':
			if known {
				dates[number] = date
			}
			number, header = number+1, true
		case key == "committer-time":
			seconds, err := strconv.ParseInt(value, 10, 64)
			date, known = time.Unix(seconds, 0).UTC(), known && err == nil
		case key == "boundary" && edgeIsUnknown:
			known = false
		}
	}
	return dates, nil
}
