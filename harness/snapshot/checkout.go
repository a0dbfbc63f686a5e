// Package snapshot pins what a batch runs: the source at one commit, the wheel
// and the agent. Each copy is named by its content and appears whole, so that
// batches share them and nothing that happens to the original reaches a waiting job.
package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/unwaive/unwaive/harness/atomicfile"
	"github.com/unwaive/unwaive/harness/gitrepo"
	"github.com/unwaive/unwaive/harness/record"
)

// Store is a folder of pinned copies, which every node can see.
type Store string

// Source is where PinSource puts a commit.
func (s Store) Source(commit string) string { return filepath.Join(string(s), "source", commit) }

// Create makes the store's folder, hidden from a git checkout around it.
func (s Store) Create() error {
	err := atomicfile.Create(filepath.Join(string(s), ".gitignore"), []byte("*\n"))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// PinSource copies a commit of the checkout at repo, unless the store has it.
func (s Store) PinSource(repo, commit string) error {
	return publish(s.Source(commit), func(temp string) error { return gitrepo.Export(repo, commit, temp) })
}

// publish has fill make a folder's content, and then gives the folder its name.
func publish(dir string, fill func(temp string) error) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), fs.ModePerm); err != nil {
		return err
	}
	holder, err := os.MkdirTemp(filepath.Dir(dir), record.TempPrefix)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(holder) }() // a leftover is only litter
	// Unlike its holder, this folder follows the umask.
	temp := filepath.Join(holder, "new")
	if err := os.Mkdir(temp, fs.ModePerm); err != nil {
		return err
	}
	if err := fill(temp); err != nil {
		return err
	}
	// Whoever was first has published the same content.
	if err := os.Rename(temp, dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
