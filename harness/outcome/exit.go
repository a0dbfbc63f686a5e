package outcome

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unwaive/unwaive/harness/record"
)

// faultSignals are those that a program brings on itself, by the exit status
// that a Linux shell reports. SIGKILL and SIGTERM come from outside.
var faultSignals = map[int]string{132: "SIGILL", 134: "SIGABRT", 135: "SIGBUS", 136: "SIGFPE", 139: "SIGSEGV"}

func crashSignal(exit record.Exit) *record.Finding {
	name, fault := faultSignals[exit.Code]
	if !fault {
		return nil
	}
	return &record.Finding{
		Outcome: record.Crash, Signature: "killed by " + name,
		Evidence: []record.Evidence{{Text: describeExit(exit)}},
	}
}

// withSignal lets a fault signal tell the kind of a failure whose log does not.
// The log's line stays the signature, since it tells one crash from another.
func withSignal(cause *record.Finding, exit record.Exit) *record.Finding {
	crash := crashSignal(exit)
	if cause == nil || crash == nil || cause.Outcome != record.Unknown {
		return cmp.Or(cause, crash)
	}
	return &record.Finding{Outcome: record.Crash, Signature: cause.Signature, Evidence: slices.Concat(cause.Evidence, crash.Evidence)}
}

func describeExit(exit record.Exit) string {
	if exit.Signal != "" {
		return "killed by " + exit.Signal
	}
	return fmt.Sprintf("exit status %d", exit.Code)
}

func unknown(what string) *record.Finding {
	return &record.Finding{Outcome: record.Unknown, Signature: what, Evidence: []record.Evidence{{Text: what}}}
}
