package dispatch

import (
	"context"
	"slices"

	"github.com/unwaive/unwaive/baseline"
	"github.com/unwaive/unwaive/harness/evidence"
	"github.com/unwaive/unwaive/harness/jobstore"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/verdict"
)

// LookUpBaselines records each case's baseline ahead of its runs. The gate is
// then there with nobody logged in, and no compute node has to reach the store.
func LookUpBaselines(ctx context.Context, source *evidence.Source, store *baseline.Store, stored *jobstore.Batch) error {
	for _, planned := range stored.Cases {
		current, err := source.Load(planned.Case)
		switch {
		case err != nil || ctx.Err() != nil:
		case stored.Soak:
			err = source.LookUpForSoak(ctx, store, current, planned.Plan)
		default:
			err = source.LookUp(ctx, store, current, planned.Plan, stored.Series)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Results judges a batch's cases.
func Results(source *evidence.Source, stored *jobstore.Batch) ([]verdict.Result, error) {
	var results []verdict.Result
	for _, planned := range stored.Cases {
		current, err := source.Load(planned.Case)
		if err != nil {
			return nil, err
		}
		results = append(results, judge(source, current, stored.Series))
	}
	return results, nil
}

// judge gives the verdict on a batch's series. If that has no run yet, a verdict
// on an earlier commit must not pass for the batch's.
func judge(source *evidence.Source, current *verdict.Evidence, series record.Series) verdict.Result {
	own := *current
	ofSeries := func(run record.Run) bool { return run.Purpose == record.Rerun && run.Matches(series) }
	if !slices.ContainsFunc(own.Runs, ofSeries) {
		own.Runs = slices.DeleteFunc(slices.Clone(own.Runs), func(run record.Run) bool { return run.Purpose != record.Soak })
	}
	return source.Judge(&own)
}
