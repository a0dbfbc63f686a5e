package main

import (
	"encoding/json"
	"testing"

	"github.com/unwaive/unwaive/harness/testenv"
)

func TestInitThenDoctor(t *testing.T) {
	t.Parallel()
	w := newWorkdir(t)
	w.write("unwaive.yaml", "broken: [")
	_, stderr := w.run(2, "init")
	wantText(t, stderr, "--force")
	w.run(2, "doctor")

	w.run(0, "init", "--force", "--repo", testenv.Checkout(t))
	stdout, _ := w.run(0, "doctor")
	wantText(t, stdout, "waived cases", "the checkout's pytest")

	stdout, _ = w.run(1, "doctor", "--json", "--baseline", "absent.jsonl")
	var document struct {
		Checks []struct{ Name, Status, Detail string }
	}
	if err := json.Unmarshal([]byte(stdout), &document); err != nil || len(document.Checks) == 0 {
		t.Fatalf("%v in:\n%s", err, stdout)
	}
	for _, check := range document.Checks {
		if (check.Status == "problem") != (check.Name == "baseline") || check.Detail == "" {
			t.Errorf("%+v", check)
		}
	}
}
