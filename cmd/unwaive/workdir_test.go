package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/testenv"
)

// workdir is an empty folder in which a test uses the built binary as a person would.
type workdir struct {
	t      *testing.T
	binary string
	dir    string
	env    []string
}

// ciVariable matches what tells `soak record` of the CI job that runs these tests.
var ciVariable = regexp.MustCompile(`^(?:GITHUB_|RUNNER_|BUILD_|CHANGE_|ghprb|gitlab|GIT_COMMIT=|(?:BRANCH|NODE|STAGE|JOB)_NAME=)`)

func newWorkdir(t *testing.T) *workdir {
	t.Helper()
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "UNWAIVE_") || strings.HasPrefix(pair, "OPEN_SEARCH_") || ciVariable.MatchString(pair)
	})
	// Hiding the GPUs makes the platform cpu on any host.
	return &workdir{t: t, binary: testenv.Binary(t), dir: t.TempDir(), env: append(env, "CUDA_VISIBLE_DEVICES=")}
}

func (w *workdir) write(name, content string) string {
	w.t.Helper()
	path := filepath.Join(w.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
		w.t.Fatal(err)
	}
	return path
}

func (w *workdir) command(args ...string) *exec.Cmd {
	cmd := exec.Command(w.binary, args...)
	cmd.Dir, cmd.Env = w.dir, w.env
	return cmd
}

// run fails the test unless the command exits with wantStatus.
func (w *workdir) run(wantStatus int, args ...string) (stdout, stderr string) {
	w.t.Helper()
	var out, errOut bytes.Buffer
	cmd := w.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantStatus {
		w.t.Fatalf("unwaive %q: %v, want status %d\n%s%s", args, err, wantStatus, &errOut, &out)
	}
	return out.String(), errOut.String()
}

// promisedCase spells out the JSON that scripts rely on, apart from the product's types.
type promisedCase struct {
	Case, Platform, Verdict, Cause, Gate string
	Passes, Failures, Void               int
	FailureRateUpper                     float64 `json:"failure_rate_upper"`
	Verified                             bool
	Runs                                 []struct{ ID, Outcome, Signature, Commit, Log string }
}

func (c promisedCase) outcomes() string {
	var outcomes []string
	for _, run := range c.Runs {
		outcomes = append(outcomes, run.Outcome)
	}
	return strings.Join(outcomes, " ")
}

// cases runs a command that prints a report, asking for JSON.
func (w *workdir) cases(wantStatus int, args ...string) []promisedCase {
	w.t.Helper()
	stdout, _ := w.run(wantStatus, append([]string{"--json"}, args...)...)
	var document struct{ Cases []promisedCase }
	if err := json.Unmarshal([]byte(stdout), &document); err != nil {
		w.t.Fatalf("%v in:\n%s", err, stdout)
	}
	return document.Cases
}

func (w *workdir) onlyCase(wantStatus int, args ...string) promisedCase {
	w.t.Helper()
	cases := w.cases(wantStatus, args...)
	if len(cases) != 1 {
		w.t.Fatalf("got %d cases, want 1", len(cases))
	}
	return cases[0]
}

// await waits for a workload to create a file.
func (w *workdir) await(name string) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(w.dir, name)); err == nil {
			return
		}
	}
	w.t.Fatalf("%s never appeared", name)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
