package testenv

import (
	"os/exec"
	"strings"
	"testing"
)

// ending notes how a helper would have ended the test.
type ending struct {
	testing.TB
	how string
}

func (e *ending) Fatalf(string, ...any) { e.how += "fail" }

func (e *ending) Skipf(string, ...any) {
	if e.how == "" {
		e.how = "skip"
	}
}

func TestWhatIsMissingSkipsExceptInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "skip", "false": "skip", "true": "fail"} {
		t.Setenv("CI", ci)
		program, variable, shared := &ending{TB: t}, &ending{TB: t}, &ending{TB: t}
		Program(program, "no-such-program")
		Variable(variable, "NO_SUCH_VARIABLE")
		Shared(shared, "no-such-file")
		if program.how != want || variable.how != want || shared.how != "skip" {
			t.Errorf("CI=%q: program %q, variable %q, shared %q; want %s, %[5]s, skip", ci, program.how, variable.how, shared.how, want)
		}
	}
}

func TestBinaryIsFoundFromAnyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	output, err := exec.Command(Binary(t), "--version").CombinedOutput()
	if err != nil || !strings.HasPrefix(string(output), "unwaive version") {
		t.Fatalf("%v: %s", err, output)
	}
}
