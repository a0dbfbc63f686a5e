package jobend

import (
	"cmp"
	"slices"

	"github.com/unwaive/unwaive/harness/jobstore"
	"github.com/unwaive/unwaive/harness/textfile"
	"github.com/unwaive/unwaive/slurm"
)

// Only Slurm and the agent write to a job's output, a few lines each.
const maxOutputBytes = 4 << 20

// Output returns what Slurm and the agent printed, and whether the job ever opened that file.
func Output(folder jobstore.JobFolder) (string, bool) {
	text, err := textfile.ReadRaw(folder.Output(), maxOutputBytes)
	return string(text), err == nil
}

// Gather reads a job's files, given what Slurm says of it.
func Gather(folder jobstore.JobFolder, job slurm.Job, uid int) (Facts, error) {
	output, _ := Output(folder)
	seen, seenErr := folder.Sighting().Read()
	cancelled, cancelledErr := folder.Cancelled().Read()
	return Facts{Job: job, Notice: slurm.FindNotice(output, job.ID), Seen: seen, CancelledByUs: cancelled != nil, UID: uid}, cmp.Or(seenErr, cancelledErr)
}

// Ended reports whether a job's time on its nodes is over for good. queued is
// nil when the controller no longer knows it, and launch when its agent has not started.
func Ended(queued *slurm.Job, launch *jobstore.Launch) bool {
	return queued == nil || queued.State.Final() || wasRequeued(queued, launch)
}

func wasRequeued(queued *slurm.Job, launch *jobstore.Launch) bool {
	if queued == nil || launch == nil || launch.Withdrawn != "" {
		return false
	}
	// The agent may have started just after the queue was read, so Queued alone proves nothing.
	return queued.Restarts > launch.Restarts && queued.State != slurm.Completing
}

// Merge returns Slurm's record of the start in which a job's agent ran. history
// is what accounting holds on its id, and may be empty or lag behind.
func Merge(job *jobstore.Job, queued *slurm.Job, history []slurm.Job) slurm.Job {
	// Slurm reuses ids.
	history = slices.DeleteFunc(slices.Clone(history), func(row slurm.Job) bool { return row.ID != job.ID() || row.Name != job.Folder.Name() })
	merged, row := slurm.Job{ID: job.ID()}, len(history)-1
	if job.Launched() {
		row = min(row, job.Launch.Restarts)
	}
	if row >= 0 && (history[row].State.Final() || history[row].State == slurm.Requeued) {
		merged = history[row]
	}
	switch {
	case wasRequeued(queued, job.Launch):
		merged.State = cmp.Or(merged.State, slurm.Requeued)
	case queued != nil:
		accounted := merged
		merged = *queued
		merged.CancelledBy, merged.OutOfMemory = accounted.CancelledBy, accounted.OutOfMemory
	}
	if job.Launched() {
		merged.Nodes = job.Launch.Nodes
	}
	return merged
}
