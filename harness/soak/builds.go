package soak

import (
	"cmp"
	"slices"
	"strings"

	"github.com/unwaive/unwaive/harness/record"
)

// build is all that one CI build, or one run of our own, says of a case.
type build struct {
	record.SoakBuild
	pipeline string
	// passes are its accounted passes; a case may run in several stages.
	passes []*record.Run
}

var weight = map[record.Mark]int{record.MarkVoid: 0, record.MarkUnaccounted: 1, record.MarkPass: 2, record.MarkFail: 3}

// Outweighs says which of two results speaks for their build.
func Outweighs(mark, other record.Mark) bool { return weight[mark] > weight[other] }

// Excused reports a build that failed, and is void since its machine is to blame.
func Excused(build record.SoakBuild) bool {
	return build.Mark == record.MarkVoid && (build.Outcome == record.Infra || build.Outcome == record.HostOOM)
}

// buildsOf folds a case's soak runs into builds, from oldest to newest. slow
// gives, by run id, why a pass does not count as clean.
func buildsOf(history *record.History, slow map[string]string) []build {
	setAside := history.SetAside()
	var builds []build
	positions := map[string]int{}
	for i := range history.Runs {
		run := &history.Runs[i]
		if run.Purpose != record.Soak {
			continue
		}
		key := run.RunID
		if run.CI != nil {
			key = run.Batch
		}
		seen := See(run, setAside[run.RunID], slow[run.RunID])
		position, known := positions[key]
		if !known {
			position, positions[key] = len(builds), len(builds)
			builds = append(builds, build{SoakBuild: seen})
		}
		current := &builds[position]
		// A build passes when it first does, and fails when it last does.
		if Outweighs(seen.Mark, current.Mark) || seen.Mark == record.MarkFail {
			current.SoakBuild = seen
		}
		if run.CI != nil && run.CI.Number > 0 {
			current.pipeline, current.Number = run.CI.Pipeline, run.CI.Number
		}
		if seen.Mark == record.MarkPass {
			current.passes = append(current.passes, run)
		}
	}
	// Of two builds at one moment, the failure is taken to be the later.
	slices.SortStableFunc(builds, func(a, b build) int {
		if a.pipeline != b.pipeline {
			return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.pipeline, b.pipeline))
		}
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Number, b.Number), cmp.Compare(weight[a.Mark], weight[b.Mark]))
	})
	return builds
}

// See marks one run. voiding may be nil, and slow says why a pass was too slow.
func See(run *record.Run, voiding *record.Voiding, slow string) record.SoakBuild {
	seen := record.SoakBuild{
		Mark: record.MarkVoid, RunID: run.RunID, Outcome: run.Outcome, Signature: run.Signature,
		Time: run.Position(), Commit: run.Commit, Node: run.Owner.Host,
	}
	if len(run.Nodes) > 0 {
		seen.Node = run.Nodes[0].Name
	}
	if run.CI != nil {
		seen.URL, seen.Number, seen.Stage = run.Job, run.CI.Number, run.CI.Stage
	}
	switch {
	case voiding != nil:
		seen.Signature = "set aside: " + voiding.Reason
	case run.Void():
	case run.Outcome != record.Pass:
		seen.Mark = record.MarkFail
	case slow != "":
		seen.Mark, seen.Signature = record.MarkFail, slow
	case run.Unaccounted():
		seen.Mark = record.MarkUnaccounted
	default:
		seen.Mark = record.MarkPass
	}
	return seen
}

// sinceBreak returns the last failure, or nil, and the builds that follow every
// failure both in time and in number: an old build that is recorded late, with
// the wrong time, cannot pass for a new one.
func sinceBreak(builds []build) (*build, []build) {
	var last *build
	failedUpTo := map[string]int{}
	for i := range builds {
		if b := &builds[i]; b.Mark == record.MarkFail {
			last, failedUpTo[b.pipeline] = b, max(failedUpTo[b.pipeline], b.Number)
		}
	}
	if last == nil {
		return nil, builds
	}
	var since []build
	for _, b := range builds {
		later := b.Time.After(last.Time) || (b.Time.Equal(last.Time) && b.pipeline == last.pipeline && b.Number > 0)
		if later && (b.Number == 0 || b.Number > failedUpTo[b.pipeline]) {
			since = append(since, b)
		}
	}
	return last, since
}

func marked(builds []build, mark record.Mark) []build {
	var found []build
	for _, b := range builds {
		if b.Mark == mark {
			found = append(found, b)
		}
	}
	return found
}

// gapsIn finds the numbers that each pipeline skips.
func gapsIn(builds []build) []record.Gap {
	numbered := slices.DeleteFunc(slices.Clone(builds), func(b build) bool { return b.Number == 0 })
	slices.SortFunc(numbered, func(a, b build) int {
		return cmp.Or(strings.Compare(a.pipeline, b.pipeline), cmp.Compare(a.Number, b.Number))
	})
	var gaps []record.Gap
	for i := 1; i < len(numbered); i++ {
		if before, after := &numbered[i-1], &numbered[i]; before.pipeline == after.pipeline && after.Number > before.Number+1 {
			gaps = append(gaps, record.Gap{Pipeline: after.pipeline, From: before.Number + 1, To: after.Number - 1})
		}
	}
	return gaps
}
