package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Checkout returns a fresh copy of testdata/checkout: a small pytest suite with
// TensorRT-LLM's layout, options and habits, whose cases pass or go wrong as
// their names say. It is no git repository. The default launcher runs it as it
// stands, so the test needs pytest on PATH.
func Checkout(t testing.TB) string {
	t.Helper()
	Program(t, "pytest")
	dir := filepath.Join(t.TempDir(), "check out")
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(Root(t), "harness", "testenv", "testdata", "checkout"))); err != nil {
		t.Fatal(err)
	}
	return dir
}
