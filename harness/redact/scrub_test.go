package redact

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/harness/atomicfile"
	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := atomicfile.Write(path, []byte(text)); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestScrubRun(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	key := write(t, dir, "case/internal_request_auth_key.txt", "9f8e7d6c\r\n")
	log := write(t, dir, "output.log", "\x00\xffplain-hub-value\r\n"+harmless)
	linked := write(t, outside, "linked.log", "plain-hub-value")
	then := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, err := range []error{
		os.Chtimes(log, then, then),
		os.Symlink(linked, filepath.Join(dir, "soft.log")),
		os.Symlink(outside, filepath.Join(dir, "folder")),
		os.Link(linked, filepath.Join(dir, "hard.log")),
		os.Chmod(write(t, dir, "case/server.yaml", "value: 9f8e7d6c\n"), 0o444),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	want := map[string]string{
		log:                                    "\x00\xff***************\r\n" + harmless,
		filepath.Join(dir, "case/server.yaml"): "value: ********\n",
		filepath.Join(dir, "hard.log"):         "***************",
		linked:                                 "plain-hub-value",
		write(t, dir, "trace.bin", "\x00token=abcdefgh"): "\x00token=abcdefgh",
		write(t, dir, "start.json", "token=abcdefgh"):    "token=abcdefgh",
		write(t, dir, "empty.log", ""):                   "",
	}

	if err := FromEnvironment(environment).ScrubRun(dir, []string{"*_auth_key.txt"}); err != nil {
		t.Fatal(err)
	}
	for path, text := range want {
		if got := read(t, path); got != text {
			t.Errorf("%s holds %q, want %q", path, got, text)
		}
	}
	if _, err := os.Stat(key); err == nil {
		t.Error("the key file is still there")
	}
	if info, err := os.Stat(log); err != nil || !info.ModTime().Equal(then) {
		t.Errorf("the log's time changed (%v)", err)
	}
}

func TestScrubbingInBlocksEqualsMaskingTheWhole(t *testing.T) {
	masker, dir := FromEnvironment(environment), t.TempDir()
	lines := strings.Split(harmless, "\n")
	for leak := range leaks {
		lines = append(lines, leak)
	}
	slices.Sort(lines)
	rapid.Check(t, func(r *rapid.T) {
		tail := strings.Join(rapid.SliceOfN(rapid.SampledFrom(lines), 1, 6).Draw(r, "lines"), "\n")
		before := rapid.IntRange(0, len(tail)).Draw(r, "bytes before the edge")
		text := strings.Repeat("\n", blockSize-before) + tail
		want := []byte(text)
		for _, s := range masker.find(want) {
			copy(want[s.start:s.end], bytes.Repeat([]byte("*"), s.end-s.start))
		}
		path := filepath.Join(dir, "output.log")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			r.Fatal(err)
		}
		if err := masker.ScrubRun(dir, nil); err != nil {
			r.Fatal(err)
		}
		if got := read(t, path); got != string(want) {
			r.Fatalf("got %q, want %q", strings.TrimSpace(got), bytes.TrimSpace(want))
		}
	})
}

// BenchmarkScrubRun has hashing the same file as its peer: one plain pass over every byte.
func BenchmarkScrubRun(b *testing.B) {
	const line = "[12/25/2026-05:00:01] [TRT-LLM] [RANK 0] [I] iter = 4211, global_rank = 0, host_step_time = 9.71ms, states = {'num_ctx_tokens': 0, 'num_generation_tokens': 64}\n"
	dir, text := b.TempDir(), strings.Repeat(strings.Repeat(line, 200)+harmless, 1000)
	path := write(b, dir, "output.log", text)
	b.Run("scrub", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			if err := FromEnvironment(environment).ScrubRun(dir, nil); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("sha256", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			file, err := os.Open(path)
			if err != nil {
				b.Fatal(err)
			}
			_, err = io.Copy(sha256.New(), file)
			if err := errors.Join(err, file.Close()); err != nil {
				b.Fatal(err)
			}
		}
	})
}
