package main

import (
	"archive/zip"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReportFormatsAndFiles(t *testing.T) {
	w := newWorkdir(t)
	w.run(1, "run", "--case", "=a|<script>", "-n", "1", "--", "sh", "-c", "echo 'ValueError: bad later-known-secret'; exit 1")
	w.env = append(w.env, "LATER_TOKEN=later-known-secret")
	for _, test := range []struct{ format, file, start string }{
		{"text", "r.txt", "failing"}, {"markdown", "r.md", "# Recovery report"}, {"json", "r.json", "{"},
		{"html", "r.HTML", "<!doctype html>"}, {"junit", "r.xml", "<?xml"}, {"csv", "out/r.csv", "case,platform,verdict"},
	} {
		printed, _ := w.run(1, "report", "--format", test.format)
		quiet, _ := w.run(1, "report", "-o", test.file)
		written, err := os.ReadFile(filepath.Join(w.dir, test.file))
		if err != nil || quiet != "" {
			t.Fatalf("-o %s: %v, and printed %q", test.file, err, quiet)
		}
		for _, text := range []string{printed, string(written)} {
			if !strings.HasPrefix(text, test.start) || !strings.Contains(text, "ValueError") || strings.Contains(text, "later-known-secret") {
				t.Errorf("%s:\n%s", test.format, text)
			}
		}
	}

	printed, _ := w.run(1, "report", "script", "--bundle", "--json")
	var packed struct{ File string }
	if err := json.Unmarshal([]byte(printed), &packed); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader(filepath.Join(w.dir, packed.File))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()

	for flags, remedy := range map[string]string{
		"--format pdf": "markdown", "--by node": "batch", "--by run": "--format csv", "--json --format csv": "drop one",
		"--bundle b.zip": "-o FILE", "--bundle -o b.rar": ".zip", "-o b.zip": "--bundle",
	} {
		_, stderr := w.run(2, append([]string{"report"}, strings.Fields(flags)...)...)
		wantText(t, stderr, remedy)
	}
}

func TestReportByBugFindsCasesThatNeverRan(t *testing.T) {
	w := newWorkdir(t)
	w.write("tests/integration/test_lists/waives.txt", "a.py::test_a SKIP (https://nvbugs/71)\nfull:GB300/a.py::test_b SKIP (https://nvbugs/71)\n")
	w.run(0, "run", "test_a", "--min-runs", "1", "--", "true")
	for _, flag := range []string{"--by=bug", "--bug=71"} {
		printed, _ := w.run(0, "report", "--min-runs", "1", flag)
		wantText(t, printed, "bug 71  not ready to close", "never-run", "GB300", "a.py::test_b", "0 of 1 bug ready to close")
	}
}
