package verdict

import (
	"fmt"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/record"
)

// Evidence is what a case is judged on.
type Evidence struct {
	record.History
	// FixedBetween reports whether a recorded fix is in the tested commit and
	// not in the earlier one. It may be nil.
	FixedBetween func(earlier, tested string) bool
	// Gate holds a series' passes against its baseline. It may be nil.
	Gate func(plan record.Plan, lookups []record.Baseline, passes []record.Run) record.Gate
}

// Tally counts the reruns of one series.
type Tally struct {
	Passes, Failures int
	// Needed is the number of passes that makes the case recovered, and Why
	// explains it when it is not the usual number.
	Needed int
	Why    string
	// Misconfigured is set when a run failed on config.
	Misconfigured bool
}

// counted reports whether a run says something about its case.
func counted(run *record.Run, setAside map[string]*record.Voiding) bool {
	return run.Purpose == record.Rerun && run.Counts(setAside)
}

// Count tallies a series, which need not have any run yet.
func Count(policy configs.Policy, evidence *Evidence, plan record.Plan, series record.Series) Tally {
	var tally Tally
	setAside := evidence.SetAside()
	others := map[record.Series]Tally{}
	for i := range evidence.Runs {
		run := &evidence.Runs[i]
		switch {
		case !counted(run, setAside):
		case run.Matches(series):
			tally.add(run.Outcome)
		default:
			other := others[run.Series]
			other.add(run.Outcome)
			others[run.Series] = other
		}
	}
	tally.Needed = policy.MinRuns
	if plan.GPUs > policy.LargeCaseGPUs && plan.PostMerge && !plan.PreMerge && policy.LargeCaseMinRuns < policy.MinRuns {
		tally.Needed = policy.LargeCaseMinRuns
		tally.Why = fmt.Sprintf("it takes %d GPUs and runs only post-merge", plan.GPUs)
	}
	if flake, found := rarestFlake(others, evidence.FixedBetween, series); found {
		needed := min(max(runsToReject(flake.rate()), policy.IntermittentMinRuns), policy.IntermittentMaxRuns)
		if needed > tally.Needed {
			tally.Needed = needed
			tally.Why = fmt.Sprintf("it failed %d of %d runs in an earlier series", flake.Failures, flake.Passes+flake.Failures)
		}
	}
	return tally
}

func (t *Tally) add(outcome record.Outcome) {
	if outcome == record.Pass {
		t.Passes++
		return
	}
	t.Failures++
	t.Misconfigured = t.Misconfigured || outcome == record.Config
}

func (t Tally) rate() float64 { return float64(t.Failures) / float64(t.Passes+t.Failures) }

// rarestFlake finds the unfixed intermittent series whose rate is hardest to reject.
func rarestFlake(others map[record.Series]Tally, fixedBetween func(earlier, tested string) bool, tested record.Series) (rarest Tally, found bool) {
	for series, other := range others {
		// A series also has the runs with an unknown driver or an abbreviated commit.
		for spelling, part := range others {
			if spelling != series && spelling.Matches(series) && (spelling.Driver == series.Driver || spelling.Driver == "") {
				other.Passes += part.Passes
				other.Failures += part.Failures
			}
		}
		if other.Passes == 0 || other.Failures == 0 || (fixedBetween != nil && fixedBetween(series.Commit, tested.Commit)) {
			continue
		}
		if !found || other.rate() < rarest.rate() || (other.rate() == rarest.rate() && other.Failures > rarest.Failures) {
			rarest, found = other, true
		}
	}
	return rarest, found
}
