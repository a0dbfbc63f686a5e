package configs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func loadConfigText(t *testing.T, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "unwaive.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestAFileChangesOnlyWhatItNames(t *testing.T) {
	const plain = "policy:\n  min_runs: 7\nrun:\n  hang_timeout: 90s\n  memory_limit: 2G\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	want := Default()
	want.Policy.MinRuns, want.Run.HangTimeout, want.Run.MemoryLimit = 7, Duration(90*time.Second), 2<<30
	for name, text := range map[string]string{
		"plain":        plain,
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n\r\n"),
		"UTF-16":       utf16,
		"upper case":   strings.ToUpper(plain),
		"hyphens":      "---\n" + strings.ReplaceAll(plain, "_", "-"),
	} {
		got, err := loadConfigText(t, text)
		if err != nil || got.Policy != want.Policy || !cmp.Equal(got.Run, want.Run) || len(got.Platforms) != len(want.Platforms) {
			t.Errorf("%s: %v, %+v, %+v", name, err, got.Policy, got.Run)
		}
	}
}

func TestMistakesNameTheLineAndTheRemedy(t *testing.T) {
	bomb := "a: &a [x,x,x,x,x,x,x,x,x,x]\n"
	for _, pair := range []string{"ba", "cb", "dc", "ed", "fe", "gf"} {
		bomb += pair[:1] + ": &" + pair[:1] + " [" + strings.Repeat("*"+pair[1:]+",", 10) + "]\n"
	}
	for text, want := range map[string]string{
		"policy:\n  min_run: 3\n":        `:2: unknown key "min_run" in policy; use one of: min_runs`,
		"policy:\n  min_runs: 0\n":       ":2: policy.min_runs must be from 1",
		"policy:\n  min_runs: 2.5\n":     ":2: policy.min_runs must be a whole number",
		"\nrun:\n  timeout: 90\n":        `:3: run.timeout: "90" is not a duration`,
		"run:\n  memory_limit: 5\n":      `:2: run.memory_limit: "5" is not a size`,
		"run:\n\ttimeout: 1m\n":          "indent with spaces",
		"repo: a\nrepo: b\n":             "keep one",
		"repo: a\n---\nrepo: b\n":        ":3: a second YAML document",
		"version: 2\nnovelty: 1\n":       "config version 2 is newer",
		bomb:                             "use fewer aliases",
		"#" + strings.Repeat("x", 5<<20): "larger than the limit",
		"a: " + strings.Repeat("[", 99) + strings.Repeat("]", 99): "nests deeper",
	} {
		if _, err := loadConfigText(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "unwaive.yaml") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestPathsStartAtTheConfigFile(t *testing.T) {
	config, err := loadConfigText(t, "ledger: runs\n")
	if err != nil || !filepath.IsAbs(string(config.Ledger)) || filepath.Base(string(config.Ledger)) != "runs" {
		t.Errorf("got %q, %v", config.Ledger, err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("policy: {min_runs: 3}\nplatforms: {X: {arch: arm64}}\ncases: [{}]\n")
	f.Add("a: &a {<<: *a}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if config, err := loadConfigText(t, text); err == nil && config.Policy.validate() != nil {
			t.Errorf("an invalid policy was accepted: %+v", config.Policy)
		}
	})
}
