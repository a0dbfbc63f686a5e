package conclude

import (
	"fmt"
	"strings"
	"testing"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/outcome"
	"github.com/unwaive/unwaive/harness/record"
)

func TestNoPartOfASecretInAnUnscrubbedFileReachesTheSignature(t *testing.T) {
	const secret = "Wombat-73-Pelican-9-Quartz"
	t.Setenv("MY_PASSWORD", secret)
	reader, err := NewReader(configs.Default())
	if err != nil {
		t.Fatal(err)
	}
	failedWith := func(message string) outcome.Observed {
		return outcome.Observed{Tests: reader.Explain(outcome.Tests{Own: []record.Test{{Name: "test_a", Status: record.TestFailed, Message: message}}})}
	}
	const crash = "RuntimeError: CUDA error: an illegal memory access was encountered " + secret
	for name, seen := range map[string]outcome.Observed{
		"a log":             {Logs: reader.Logs.ScanText("server.log", crash+"\n")},
		"a test's crash":    failedWith(crash),
		"a test's own text": failedWith("AssertionError: " + secret + " was refused"),
	} {
		seen.Exit, seen.Imported = &record.Exit{}, true
		run := reader.Decide(seen, nil)
		if !run.Outcome.Failure() || strings.Contains(fmt.Sprint(run.Finding), "Quartz") {
			t.Errorf("%s: got %+v", name, run.Finding)
		}
	}
}
