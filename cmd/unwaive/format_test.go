package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv"
)

func TestFormatOneOpensWhole(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile(filepath.Join("testdata", "format-1.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	w := newWorkdir(t)
	w.dir = testenv.Tree(t, string(sample))
	var verdicts []string
	for _, got := range w.cases(1, "report") {
		verdicts = append(verdicts, got.Verdict+"/"+got.Gate)
	}
	if got, want := strings.Join(verdicts, " "), "recovered/passed inconclusive/unchecked regressed/regressed host-oom/unchecked"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	text, _ := w.run(1, "report", "--verbose")
	wantText(t, text, "wrong token limit", "a newer driver", "weight loading")

	// A stored field that the types no longer know would be lost without a sound.
	for pattern, document := range map[string]func() any{
		"cases/*/runs/*/run.json":  func() any { return &record.Run{} },
		"cases/*/voids/*.json":     func() any { return &record.Voiding{} },
		"cases/*/baselines/*.json": func() any { return &record.Lookup{} },
		"fixes/*.json":             func() any { return &record.Fix{} },
		"moves/*.json":             func() any { return &record.Move{} },
	} {
		paths, _ := filepath.Glob(filepath.Join(w.dir, ".unwaive", pattern))
		if len(paths) == 0 {
			t.Errorf("the sample has no %s", pattern)
		}
		for _, path := range paths {
			content, _ := os.ReadFile(path)
			decoder := json.NewDecoder(strings.NewReader(string(content)))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(document()); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
