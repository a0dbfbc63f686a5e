package ledger

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/unwaive/unwaive/harness/record"
)

// OpenWithin opens a plain file under a ledger's root. It refuses a link, a
// device or a pipe, and any path that leads outside the root.
func OpenWithin(root *os.Root, name string) (*os.File, error) {
	notPlain := &fs.PathError{Op: "open", Path: name, Err: errors.New("not a plain file")}
	before, err := root.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !before.Mode().IsRegular() {
		return nil, notPlain
	}
	// A running workload can swap the file for a pipe, which would block.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if after, err := file.Stat(); err != nil || !os.SameFile(before, after) {
		return nil, errors.Join(notPlain, file.Close())
	}
	return file, nil
}

// CaseDir is the folder of a case's records, from the ledger's root, with slashes.
func CaseDir(c record.Case) string { return casesDir + "/" + Folder(c) }
