// Package soak works out a case's streak of post-merge passes, and whether it
// is ready for pre-merge. It does no I/O and reads no clock.
package soak

import (
	"slices"
	"time"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/verdict"
)

const (
	day = 24 * time.Hour
	// clockSlack is how far ahead a pass may be dated: JUnit times often lack their zone.
	clockSlack = day
	// stripLength is the most builds that a streak lists.
	stripLength = 40
)

// Judge returns a case's streak at the time now, or nil if it has never soaked.
func Judge(policy configs.Soak, evidence *verdict.Evidence, now time.Time) *record.Streak {
	return Count(policy, evidence, now).At(policy, now)
}

// Tally is the part of a streak that does not change as time passes, so that it
// can be kept. It is nil for a case that has never soaked.
type Tally struct {
	Streak     record.Streak
	FirstPass  time.Time
	FirstBuild *time.Time
	// Marks stands in for the builds of an abridged streak.
	Marks string
	// Open counts the soak runs that have not ended.
	Open int
	// Early counts the passes that were left out because their time had not come.
	Early int
}

// Lasting reports whether the same records will always give this tally.
func (t *Tally) Lasting() bool { return t == nil || t.Early == 0 }

// Abridged keeps only the mark of each build, and the gate without its figures.
func (t *Tally) Abridged() *Tally {
	if t == nil {
		return nil
	}
	short := *t
	short.Streak.Builds, short.Marks = nil, ""
	for _, b := range t.Streak.Builds {
		short.Marks += string(b.Mark) + " "
	}
	if gate := t.Streak.Gate; gate != nil {
		short.Streak.Gate = &record.Gate{Status: gate.Status, Reason: gate.Reason, Warnings: gate.Warnings}
	}
	return &short
}

// Count tallies a case's soak runs, or returns nil if it has none.
func Count(policy configs.Soak, evidence *verdict.Evidence, now time.Time) *Tally {
	tally := &Tally{}
	tally.countUnread(&evidence.History)
	builds := buildsOf(&evidence.History, nil)
	lostBuild := slices.ContainsFunc(tally.Streak.Damage, func(damage record.Damage) bool { return damage.Build && damage.RunID != "" })
	if len(builds) == 0 && tally.Open == 0 && !lostBuild {
		return nil
	}
	gates := gatesOf(evidence)
	if slow := gates.tooSlow(builds); len(slow) > 0 {
		builds = buildsOf(&evidence.History, slow)
	}
	builds = slices.DeleteFunc(builds, func(b build) bool {
		early := b.Mark != record.MarkFail && b.Time.After(now.Add(clockSlack))
		if early {
			tally.Early++
		}
		return early
	})
	// A test that CI has always skipped has not stopped, unless someone meant it to run.
	if len(builds) > 0 && evidence.OwnRuns() {
		tally.FirstBuild = new(builds[0].Time)
	}
	last, since := sinceBreak(builds)
	passes := marked(since, record.MarkPass)

	streak := &tally.Streak
	tally.countPasses(passes)
	streak.Void, streak.Unaccounted = len(marked(since, record.MarkVoid)), len(marked(since, record.MarkUnaccounted))
	streak.Gate, streak.Risk = gates.judge(passes)
	if last != nil {
		streak.Break, since = new(last.SoakBuild), append(since, *last)
	}
	streak.Gaps = gapsIn(since)
	tally.countRecent(builds, time.Duration(policy.Memory))
	streak.Builds = make([]record.SoakBuild, 0, min(len(builds), stripLength))
	for _, b := range builds[max(0, len(builds)-stripLength):] {
		streak.Builds = append(streak.Builds, b.SoakBuild)
	}
	return tally
}

// countUnread takes in what could yet turn out to be a failure.
func (t *Tally) countUnread(history *record.History) {
	setAside := history.SetAside()
	for i := range history.Open {
		if open := &history.Open[i]; open.Purpose == record.Soak && setAside[open.RunID] == nil {
			t.Open++
		}
	}
	for _, damage := range history.Damage {
		if damage.RunID == "" || setAside[damage.RunID] == nil {
			t.Streak.Damage = append(t.Streak.Damage, damage)
		}
	}
}

func (t *Tally) countPasses(passes []build) {
	// Where a failure may be lost, no length can be vouched for.
	if len(passes) == 0 || len(t.Streak.Damage) > 0 {
		return
	}
	streak := &t.Streak
	streak.Length = len(passes)
	t.FirstPass, streak.LastPass = passes[0].Time, new(passes[len(passes)-1].Time)
	commits, nodes := map[string]bool{"": true}, map[string]bool{"": true}
	for _, b := range passes {
		for _, run := range b.passes {
			commits[run.Commit] = true
			if len(run.Nodes) == 0 {
				nodes[run.Owner.Host] = true
			}
			for i := range run.Nodes {
				nodes[run.Nodes[i].Name] = true
			}
			for _, difference := range run.Unverified {
				if !slices.Contains(streak.Unverified, difference) {
					streak.Unverified = append(streak.Unverified, difference)
				}
			}
		}
	}
	streak.Commits, streak.Nodes = len(commits)-1, len(nodes)-1
}

// countRecent bounds the failure rate over the builds before the break too: a
// bound over the streak alone would forget the very failures that it is about.
func (t *Tally) countRecent(builds []build, memory time.Duration) {
	streak := &t.Streak
	inARow := true
	for _, b := range slices.Backward(builds) {
		if b.Mark == record.MarkVoid {
			continue
		}
		if streak.LastRun == nil {
			streak.LastRun = new(b.Time)
		}
		if inARow = inARow && b.Mark == record.MarkFail; inARow {
			streak.FailedInARow++
		}
		switch recent := streak.LastRun.Sub(b.Time) <= memory || (streak.Length > 0 && !b.Time.Before(t.FirstPass)); {
		case recent && b.Mark == record.MarkPass:
			streak.Passes++
		case recent && b.Mark == record.MarkFail:
			streak.Failures++
		}
	}
	streak.FailureRateUpper = 1
	if len(streak.Damage) == 0 {
		streak.FailureRateUpper = verdict.FailureRateUpper(streak.Failures, streak.Passes+streak.Failures)
	}
}
