package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unwaive/unwaive/harness/atomicfile"
	"github.com/unwaive/unwaive/harness/record"
)

const (
	fixesDir     = "fixes"
	movesDir     = "moves"
	proposalsDir = "proposals"
)

// AddFix records a root cause, and returns it with its format and id.
func (l *Ledger) AddFix(fix record.Fix) (record.Fix, error) {
	fix.Format, fix.ID = record.Format, NewID()
	return fix, l.unwritable(atomicfile.WriteJSON(filepath.Join(l.root, fixesDir, fix.ID+".json"), fix))
}

// Fixes returns the root causes that no other has replaced, oldest first.
func (l *Ledger) Fixes() ([]record.Fix, []record.Damage, error) {
	fixes, damage, err := readFolderOf[record.Fix](filepath.Join(l.root, fixesDir))
	replaced := map[string]bool{}
	for _, fix := range fixes {
		for _, id := range fix.Replaces {
			replaced[id] = true
		}
	}
	slices.SortFunc(fixes, func(a, b record.Fix) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	return slices.DeleteFunc(fixes, func(fix record.Fix) bool { return replaced[fix.ID] }), damage, err
}

// AddMove records where a case came from. The same move on the same evidence is kept once.
func (l *Ledger) AddMove(move record.Move) error {
	move.Format = record.Format
	name := digest(move.ID, move.Platform, move.List, move.Entry, move.Condition, move.Commit)
	err := atomicfile.CreateJSON(filepath.Join(l.root, movesDir, name+".json"), move)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return l.unwritable(err)
}

// Moves returns the moves of all cases, oldest first.
func (l *Ledger) Moves() ([]record.Move, []record.Damage, error) {
	moves, damage, err := readFolderOf[record.Move](filepath.Join(l.root, movesDir))
	slices.SortStableFunc(moves, func(a, b record.Move) int { return a.At.Compare(b.At) })
	return moves, damage, err
}

// AddProposal keeps the body of a pull request, and returns its path.
func (l *Ledger) AddProposal(body string) (string, error) {
	path := filepath.Join(l.root, proposalsDir, digest(body)+".md")
	return path, l.unwritable(atomicfile.Write(path, []byte(body)))
}

func digest(parts ...string) string {
	hash := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(hash[:8])
}

func readFolderOf[T any](dir string) ([]T, []record.Damage, error) {
	var reader caseReader
	var documents []T
	for _, name := range reader.names(dir) {
		if filepath.Ext(name) != ".json" {
			continue
		}
		path := filepath.Join(dir, name)
		if document, err := ReadFile[T](path); err != nil {
			reader.damaged(path, "", err)
		} else {
			documents = append(documents, document)
		}
	}
	return documents, reader.history.Damage, reader.refusal
}
