package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestWriteKeepsPermissionsAndCreateNeverReplaces(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	if err := errors.Join(Create(path, []byte("first")), os.Chmod(path, 0o640), Write(path, []byte("second"))); err != nil {
		t.Fatal(err)
	}
	if err := Create(path, []byte("third")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Create over a file: %v", err)
	}
	content, readErr := os.ReadFile(path)
	info, statErr := os.Stat(path)
	entries, listErr := os.ReadDir(filepath.Dir(path))
	if err := errors.Join(readErr, statErr, listErr); err != nil {
		t.Fatal(err)
	}
	if string(content) != "second" || info.Mode().Perm() != 0o640 || len(entries) != 1 {
		t.Errorf("got %q with mode %v, among %d files", content, info.Mode(), len(entries))
	}
}
