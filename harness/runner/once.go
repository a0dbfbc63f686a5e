package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/agent"
	"github.com/unwaive/unwaive/harness/batch"
	"github.com/unwaive/unwaive/harness/conclude"
	"github.com/unwaive/unwaive/harness/launcher"
	"github.com/unwaive/unwaive/harness/ledger"
	"github.com/unwaive/unwaive/harness/plan"
	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/record"
)

// RunOnce makes and records one run of a case.
func (r *Runner) RunOnce(ctx context.Context, entry plan.Entry, next batch.Decision) (record.Run, error) {
	if err := r.confirmSoftware(); err != nil {
		return record.Run{}, err
	}
	config, store := r.source.Config, r.source.Ledger
	start := r.newStart(entry, next.Attempt)
	launch, err := launcher.Prepare(config, launcher.Request{
		Case: entry.Case, Plan: entry.Plan, RunDir: start.Dir, Attempt: next.Attempt,
		WaivesFile: r.request.WaivesFile, Command: r.request.Command, Dir: r.request.Dir, Env: r.request.Env,
	})
	if err != nil {
		return record.Run{}, err
	}
	start.Command = r.source.Reader.Masker.Args(launch.Command)
	if start, err = store.Begin(start); err != nil {
		return record.Run{}, err
	}
	r.observer.Started(start, next.Remaining)
	result, err := r.agent.Supervise(ctx, agent.Spec{
		RunDir: start.Dir, Command: launch.Command, Dir: launch.Dir, Env: launch.Env,
		Limits: Limits(config.Run, entry.Plan), Progress: r.observer.Progress,
	})
	if err != nil && result.Exit == nil && result.Stop == nil {
		return record.Run{}, errors.Join(err, store.Withdraw(start))
	}
	run := r.source.Reader.Run(start, conclude.Ending{
		At: time.Now(), Exit: result.Exit, Stop: result.Stop, Nodes: []record.Node{result.Node}, Warnings: result.Warnings,
		ExpectJUnit: len(r.request.Command) == 0 && launcher.ExpectsJUnit(config),
	})
	if err := errors.Join(err, store.Finish(run)); err != nil {
		return run, err
	}
	r.observer.Finished(run)
	return run, nil
}

func (r *Runner) newStart(entry plan.Entry, attempt int) record.Start {
	start := record.Start{
		RunID: ledger.NewID(), Case: entry.Case, Plan: entry.Plan, Purpose: r.Purpose, Arm: r.Arm, Batch: r.Batch.ID, Attempt: attempt,
		Started: time.Now().UTC(), Series: r.Batch.Series, Owner: proctree.Self(), Unverified: slices.Clone(r.software.Unverified),
	}
	start.Dir = r.source.Ledger.RunDir(entry.Case, start.RunID)
	if r.hostDiffers != "" {
		start.Unverified = append(start.Unverified, r.hostDiffers)
	}
	return start
}

// Limits returns the limits of one run of a case.
func Limits(limits configs.Run, planned record.Plan) agent.Limits {
	allowed := cmp.Or(conclude.CILimit(limits, planned), time.Duration(limits.CITimeout))
	return agent.Limits{
		Timeout:        cmp.Or(time.Duration(limits.Timeout), allowed+time.Duration(limits.SetupAllowance)),
		HangTimeout:    time.Duration(limits.HangTimeout),
		KillGrace:      time.Duration(limits.KillGrace),
		SampleInterval: time.Duration(limits.SampleInterval),
		Output:         uint64(limits.OutputLimit),
		Memory:         uint64(limits.MemoryLimit),
	}
}
