package interleave

import (
	"context"

	"github.com/unwaive/unwaive/harness/batch"
	"github.com/unwaive/unwaive/harness/evidence"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/runner"
	"github.com/unwaive/unwaive/harness/target"
	"github.com/unwaive/unwaive/nvml"
)

// Venue readies one side for running. Local and Slurm each return one.
type Venue func(ctx context.Context, source *evidence.Source, request target.Request, side Side) (bench, error)

// bench makes one side's runs.
type bench struct {
	record.Case
	series record.Series
	// wheel identifies the one that was given.
	wheel string
	// inPlace says that the runs see the checkout's uncommitted changes.
	inPlace bool
	// run makes and records one run, and returns when it has ended.
	run func(ctx context.Context, arm record.Arm) error
}

// Local runs both sides on this host's GPUs.
func Local(gpus *nvml.Monitor, observer runner.Observer) Venue {
	return func(_ context.Context, source *evidence.Source, request target.Request, _ Side) (bench, error) {
		host, err := runner.New(source, gpus, request, 0, false, observer)
		if err != nil {
			return bench{}, err
		}
		entry := host.Cases[0]
		for _, warning := range entry.Warnings {
			observer.Note(entry.ID + ": " + warning)
		}
		host.Purpose = record.Control
		return bench{Case: entry.Case, series: host.Batch.Series, inPlace: true, run: func(ctx context.Context, arm record.Arm) error {
			host.Arm = &arm
			_, err := host.RunOnce(ctx, entry, batch.Decision{Attempt: arm.Turn, Remaining: max(1, arm.Planned-arm.Turn+1)})
			return err
		}}, nil
	}
}
