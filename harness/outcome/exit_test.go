package outcome

import (
	"testing"

	"github.com/unwaive/unwaive/harness/record"
)

func TestAFaultSignalMakesAnUnfamiliarErrorACrash(t *testing.T) {
	for _, test := range []struct {
		read, want record.Outcome
		code       int
	}{
		{record.Unknown, record.Crash, 134}, {record.Unknown, record.Crash, 139},
		{record.Unknown, record.Unknown, 137}, {record.GPUOOM, record.GPUOOM, 134},
	} {
		logs := record.LogReport{Cause: &record.Finding{Outcome: test.read, Signature: "OddError: no"}}
		if run := Decide(Observed{Exit: &record.Exit{Code: test.code}, Logs: logs}); run.Outcome != test.want || run.Signature != "OddError: no" {
			t.Errorf("%+v: got %s: %s", test, run.Outcome, run.Signature)
		}
	}
}
