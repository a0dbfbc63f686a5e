// Package evidence gathers what a verdict rests on, from the ledger and the
// baseline store, and hands it to the rules.
package evidence

import (
	"context"
	"slices"
	"time"

	"github.com/unwaive/unwaive/baseline"
	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/blame"
	"github.com/unwaive/unwaive/harness/conclude"
	"github.com/unwaive/unwaive/harness/ledger"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/rootcause"
	"github.com/unwaive/unwaive/harness/soak"
	"github.com/unwaive/unwaive/harness/verdict"
)

// Source is a ledger with the settings by which it is judged.
type Source struct {
	Config configs.Config
	Ledger *ledger.Ledger
	Reader *conclude.Reader
	// Causes records root causes and checks them.
	Causes *rootcause.Examiner
}

// Open returns the source that config names.
func Open(config configs.Config) (*Source, error) {
	store, err := ledger.Open(string(config.Ledger))
	if err != nil {
		return nil, err
	}
	reader, err := conclude.NewReader(config)
	if err != nil {
		return nil, err
	}
	causes, err := rootcause.Open(config, store, reader.Masker)
	if err != nil {
		return nil, err
	}
	return &Source{Config: config, Ledger: store, Reader: reader, Causes: causes}, nil
}

// Load reads one case.
func (s *Source) Load(c record.Case) (*verdict.Evidence, error) {
	history, err := s.Ledger.History(c)
	if err != nil {
		return nil, err
	}
	return s.complete(history), nil
}

// Select reads the cases that a selection asks for. It is an error when a
// pattern or a bug matches none.
func (s *Source) Select(selection Selection) ([]*verdict.Evidence, error) {
	histories, err := selection.read(s.Ledger)
	if err != nil {
		return nil, err
	}
	if histories, err = selection.apply(histories, s.Ledger.Root()); err != nil {
		return nil, err
	}
	cases := make([]*verdict.Evidence, len(histories))
	for i, history := range histories {
		cases[i] = s.complete(history)
	}
	return cases, nil
}

func (s *Source) complete(history record.History) *verdict.Evidence {
	s.closeAbandoned(&history)
	evidence := &verdict.Evidence{History: history, Gate: gate}
	evidence.FixedBetween = func(earlier, tested string) bool { return s.Causes.FixedBetween(&evidence.History, earlier, tested) }
	return evidence
}

func gate(plan record.Plan, lookups []record.Baseline, passes []record.Run) record.Gate {
	return baseline.Gate(plan, baseline.Current(lookups), passes)
}

// closeAbandoned ends the open runs whose supervisor is proven dead.
func (s *Source) closeAbandoned(history *record.History) {
	history.Open = slices.DeleteFunc(history.Open, func(start record.Start) bool {
		run, abandoned := s.Reader.Abandoned(start)
		if abandoned {
			// A read-only ledger gets the same answer; it is just worked out anew each time.
			_ = s.Ledger.CloseFor(run)
			history.Runs = append(history.Runs, run)
		}
		return abandoned
	})
	slices.SortFunc(history.Runs, func(a, b record.Run) int { return a.Compare(&b.Start) })
}

// Judge gives a case's verdict, with the warnings that its passes call for, its root cause and its streak.
func (s *Source) Judge(evidence *verdict.Evidence) verdict.Result {
	result := s.judgeReruns(evidence)
	result.Streak = soak.Judge(s.Config.Soak, evidence, time.Now())
	return result
}

func (s *Source) judgeReruns(evidence *verdict.Evidence) verdict.Result {
	result := verdict.Judge(s.Config.Policy, evidence)
	passes := result.Passing()
	result.Warnings = append(result.Warnings, blame.MemoryWarnings(passes, s.Config.Policy.LowHeadroom)...)
	result.RootCause, result.WaiverAge = s.Causes.Examine(&evidence.History, result.Commit, time.Now())
	return result
}

// Regate looks up the baseline of a case's newest series and records the
// answer. It does nothing for a case that has no pass or is no benchmark.
func (s *Source) Regate(ctx context.Context, store *baseline.Store, evidence *verdict.Evidence) error {
	result := verdict.Judge(s.Config.Policy, evidence)
	if result.Passes == 0 {
		return s.RegateSoak(ctx, store, evidence)
	}
	return s.LookUp(ctx, store, evidence, result.Plan, result.Series)
}

// LookUp is Regate for a series that need not have run yet.
func (s *Source) LookUp(ctx context.Context, store *baseline.Store, evidence *verdict.Evidence, plan record.Plan, series record.Series) error {
	return s.lookUp(ctx, store, evidence, plan, record.Lookup{Series: series})
}

// RegateSoak is Regate for a streak. Its answer enters no verdict.
func (s *Source) RegateSoak(ctx context.Context, store *baseline.Store, evidence *verdict.Evidence) error {
	plan := soak.PlanOf(&evidence.History)
	if plan == nil || !slices.ContainsFunc(evidence.Runs, func(run record.Run) bool { return run.Purpose == record.Soak && len(run.Benchmarks) > 0 }) {
		return nil
	}
	return s.LookUpForSoak(ctx, store, evidence, *plan)
}

// LookUpForSoak is RegateSoak for a case that need not have soaked yet.
func (s *Source) LookUpForSoak(ctx context.Context, store *baseline.Store, evidence *verdict.Evidence, plan record.Plan) error {
	return s.lookUp(ctx, store, evidence, plan, record.Lookup{ForSoak: true})
}

func (s *Source) lookUp(ctx context.Context, store *baseline.Store, evidence *verdict.Evidence, plan record.Plan, lookup record.Lookup) error {
	keyed := func(client record.Client) bool { return client.History != nil }
	if s.Config.Baseline.Source == "" || !slices.ContainsFunc(plan.Clients, keyed) {
		return nil
	}
	lookup.Baseline = store.Lookup(ctx, evidence.Case, plan.Clients, time.Now())
	// Lookups are read in order of time, and this one must be last on any clock.
	if n := len(evidence.Lookups); n > 0 && !lookup.Fetched.After(evidence.Lookups[n-1].Fetched) {
		lookup.Fetched = evidence.Lookups[n-1].Fetched.Add(time.Microsecond)
	}
	evidence.Lookups = append(evidence.Lookups, lookup)
	return s.Ledger.AddLookup(lookup)
}
