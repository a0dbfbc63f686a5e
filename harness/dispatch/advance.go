package dispatch

import (
	"context"
	"errors"
	"slices"

	"github.com/unwaive/unwaive/harness/jobstore"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/slurm"
)

// errOvertaken says that another caller has asked for a job since this one looked.
var errOvertaken = errors.New("overtaken")

// Advance records the jobs that have ended, withdraws those that are no longer
// needed, submits those that are due, and leaves a closer behind to do the same.
func (b *Batch) Advance(ctx context.Context) error {
	if err := b.read(); err != nil || b.marks.Finished != nil {
		return err
	}
	if err := b.checkHome(ctx); err != nil {
		return err
	}
	if err := b.reconcile(ctx); err != nil {
		return err
	}
	r := &round{Batch: b}
	err := errOvertaken
	for errors.Is(err, errOvertaken) {
		if err = b.read(); err == nil {
			err = r.play(ctx)
		}
	}
	return err
}

// round is one call of Advance.
type round struct {
	*Batch
	*survey
	// closer is the queued one, once it is known that there is one.
	closer *slurm.Job
	// submitted is set once this round has added a job.
	submitted bool
	// usable are the nodes that jobs may get; they are asked for once, if at all.
	usable []slurm.Node
	asked  bool
}

func (r *round) play(ctx context.Context) (err error) {
	if r.survey, err = r.Batch.survey(); err != nil {
		return err
	}
	if reason := r.pauseReason(r.survey); reason != "" && r.marks.Paused == nil && r.marks.Cancelled == nil {
		if r.marks.Paused, _, err = r.Folder.Pause(r.marks.Resumptions + 1).Claim(jobstore.NewNote(reason)); err != nil {
			return err
		}
	}
	if err := r.withdrawSurplus(ctx); err != nil {
		return err
	}
	if r.Settings == nil && len(r.live) > 0 {
		return nil
	}
	r.steer(ctx)
	due := r.due()
	err = r.submitAll(ctx, due)
	switch {
	case err != nil && !errors.Is(err, slurm.ErrSubmitLimit):
		return err
	case len(r.live) == 0 && len(due) == 0:
		return r.rest(ctx)
	// A full queue is no trouble while something will come back to it.
	case err != nil && len(r.live) == 0 && r.findCloser() == nil:
		return err
	default:
		return r.watch(ctx)
	}
}

// halted says why no run may start, or is empty.
func (b *Batch) halted() string {
	switch {
	case b.marks.Cancelled != nil:
		return "the batch was cancelled"
	case b.marks.Paused != nil:
		return "the batch is paused"
	default:
		return ""
	}
}

func (r *round) withdrawSurplus(ctx context.Context) error {
	var withdrawn []slurm.JobID
	withdraw := func(job *jobstore.Job, reason string) (err error) {
		if job.Launch, _, err = job.Folder.Launch().Claim(jobstore.Launch{Format: record.Format, Withdrawn: reason}); err == nil && !job.Launched() {
			r.committed -= r.sizeOf(job.Request.Case).Most()
			if job.ID() != 0 && job.ID() != r.here {
				withdrawn = append(withdrawn, job.ID())
			}
		}
		return err
	}
	halt := r.halted()
	if job := r.preflight.live; halt != "" && job != nil && job.Waiting() {
		if err := withdraw(job, halt); err != nil {
			return err
		}
	}
	if halt == "" && !r.preflight.passed && r.preflight.live == nil {
		halt = "the preflight that it waited for was lost"
	}
	for _, p := range r.cases {
		due, spare := p.wanted(r.Upfront(), r.Parallel)
		keep, reason := min(due+spare, len(p.waiting)), "its case needs no more runs"
		if halt != "" {
			keep, reason = 0, halt
		}
		// The youngest go first, so that none is set free by the end of another.
		for _, job := range slices.Backward(p.waiting[keep:]) {
			if err := withdraw(job, reason); err != nil {
				return err
			}
		}
		p.waiting = p.waiting[:keep]
	}
	return r.Slurm.Cancel(ctx, withdrawn...)
}

// rest is for a batch with no job left and none due.
func (r *round) rest(ctx context.Context) error {
	if closer := r.findCloser(); closer != nil {
		if err := r.Slurm.Cancel(ctx, closer.ID); err != nil {
			return err
		}
	}
	if r.marks.Paused != nil && r.marks.Cancelled == nil {
		return nil
	}
	var err error
	if r.marks.Finished, _, err = r.Folder.Finished().Claim(jobstore.NewNote("")); err != nil {
		return err
	}
	return r.DropSettings()
}
