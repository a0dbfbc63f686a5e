package outcome

import (
	"testing"

	"github.com/unwaive/unwaive/harness/record"
)

func TestAFailedTestWithAnUnfamiliarErrorIsATestFailure(t *testing.T) {
	for read, want := range map[record.Outcome]record.Outcome{record.Unknown: record.TestFailure, record.GPUOOM: record.GPUOOM} {
		tests := Tests{Own: []record.Test{{Status: record.TestFailed}}, Cause: &record.Finding{Outcome: read, Signature: "OddError: no"}}
		if run := Decide(Observed{Exit: &record.Exit{Code: 1}, Tests: tests}); run.Outcome != want || run.Signature != "OddError: no" {
			t.Errorf("a message read as %s gives %s: %s", read, run.Outcome, run.Signature)
		}
	}
}
