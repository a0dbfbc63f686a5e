package testenv

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// startEnv is read before any test can change PATH or HOME.
var startEnv = os.Environ()

var goProgram, goProgramErr = exec.LookPath("go")

var built struct {
	once sync.Once
	path string
	err  error
}

// Binary returns the path of the unwaive binary, built once per test process.
// Any user can run it.
func Binary(t testing.TB) string {
	t.Helper()
	root := Root(t)
	built.once.Do(func() { built.path, built.err = build(root) })
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.path
}

// build keeps one binary for each user and checkout, so that test processes
// share one link step and temporary files do not pile up.
func build(root string) (string, error) {
	if goProgramErr != nil {
		return "", goProgramErr
	}
	key := sha256.Sum256([]byte(root + os.Getenv("CGO_ENABLED")))
	dir := filepath.Join(tempDir, fmt.Sprintf("unwaive-test-%d-%x", os.Getuid(), key[:6]))
	lock, err := lockOwnFolder(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()

	path := filepath.Join(dir, "unwaive")
	command := exec.Command(goProgram, "build", "-buildvcs=false", "-o", path, "./cmd/unwaive")
	command.Dir, command.Env = root, startEnv
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building unwaive: %w\n%s", err, output)
	}
	return path, dependOnSources(root)
}

var tempDir = os.TempDir()

func lockOwnFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return nil, err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Getuid() {
		return nil, fmt.Errorf("%s belongs to another user; set TMPDIR", dir)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		_ = folder.Close()
		return nil, err
	}
	return folder, nil
}

// dependOnSources lists every source folder, because `go test` reuses a cached
// result unless something that the test process itself opened has changed.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
}
