package dispatch

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/harness/batch"
	"github.com/unwaive/unwaive/harness/jobstore"
	"github.com/unwaive/unwaive/harness/record"
	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

func caseOf(index, gpus, remaining int) *progress {
	return &progress{index: index, next: batch.Decision{Remaining: remaining}, Case: jobstore.Case{Size: jobstore.Size{Nodes: 1, GPUsPerNode: gpus, Minutes: 60}}}
}

func TestShareKeepsToTheBudgetAndToWhatIsWanted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var cases []*progress
		for index := range rapid.IntRange(1, 6).Draw(t, "cases") {
			p := caseOf(index, rapid.IntRange(0, 8).Draw(t, "gpus"), rapid.IntRange(0, 5).Draw(t, "remaining"))
			p.active, p.runs = make([]*jobstore.Job, rapid.IntRange(0, 1).Draw(t, "active")), make([]jobRun, rapid.IntRange(0, 1).Draw(t, "runs"))
			p.spares, p.passing = rapid.IntRange(0, 3).Draw(t, "spares"), rapid.Bool().Draw(t, "passing")
			cases = append(cases, p)
		}
		left := jobstore.GPUTime(rapid.IntRange(0, 400).Draw(t, "hours")) * jobstore.GPUHour
		upfront, parallel := rapid.Bool().Draw(t, "upfront"), rapid.Bool().Draw(t, "parallel")
		jobs, cost, wish := map[int]int{}, jobstore.GPUTime(0), jobstore.GPUTime(0)
		for _, index := range (&allowance{left: left, idle: true}).share(cases, upfront, parallel) {
			jobs[index], cost = jobs[index]+1, cost+cases[index].Size.Most()
		}
		if cost > left {
			t.Fatalf("jobs that can cost %d were queued with %d left", cost, left)
		}
		for _, p := range cases {
			wish += jobstore.GPUTime(p.left()+p.spares) * p.Size.Most()
		}
		for _, p := range cases {
			if due, spare := p.wanted(upfront, parallel); jobs[p.index] > due+spare || (wish <= left && jobs[p.index] != due+spare) {
				t.Fatalf("case %d got %d jobs, and wants %d and %d spares", p.index, jobs[p.index], due, spare)
			}
		}
	})
}

func TestTightBudgetFinishesSomeCases(t *testing.T) {
	for hours, want := range map[jobstore.GPUTime][]int{45: {0, 1, 2}, 40: {0, 1}, 25: {0, 2}, 4: {0}, 1: {2}, 0: nil} {
		budget := allowance{left: hours * jobstore.GPUHour, idle: true}
		if got := budget.share([]*progress{caseOf(0, 4, 5), caseOf(1, 4, 5), caseOf(2, 1, 5)}, false, false); !slices.Equal(got, want) {
			t.Errorf("%d GPU-hours begin cases %v, want %v", hours, got, want)
		}
	}
}

func TestFailedAtSetup(t *testing.T) {
	run := func(outcome record.Outcome, kind record.Kind, phase, evidence string) *record.Run {
		return &record.Run{
			Start: record.Start{Plan: record.Plan{Kind: kind}}, Phase: phase,
			Finding: record.Finding{Outcome: outcome, Signature: evidence, Evidence: []record.Evidence{{Text: evidence}}},
		}
	}
	for failure, want := range map[*record.Run]bool{
		run(record.Config, record.PerfCase, "weight loading", ""):                         true,
		run(record.Infra, record.PerfCase, "", "pyxis: couldn't start container"):         true,
		run(record.Unknown, record.PerfCase, "installation", ""):                          true,
		run(record.TestFailure, record.PytestCase, "", "a errored: failed on setup with"): true,
		run(record.Infra, record.PerfCase, "", "the job was preempted"):                   false,
		run(record.HostOOM, record.PerfCase, "", ""):                                      false,
		run(record.Crash, record.PerfCase, "serving", ""):                                 false,
		run(record.TestFailure, record.PytestCase, "", "a failed: assert False"):          false,
	} {
		if failedAtSetup(failure) != want {
			t.Errorf("%+v in phase %q: want %t", failure.Finding, failure.Phase, want)
		}
	}
}
