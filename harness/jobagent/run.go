package jobagent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/unwaive/unwaive/harness/agent"
	"github.com/unwaive/unwaive/harness/jobend"
	"github.com/unwaive/unwaive/harness/jobstore"
	"github.com/unwaive/unwaive/harness/logscan"
	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/runner"
	"github.com/unwaive/unwaive/harness/target"
	"github.com/unwaive/unwaive/harness/trtllm"
	"github.com/unwaive/unwaive/slurm"
)

// run makes the job's one run.
func (j *job) run(ctx context.Context, attempt int) error {
	start, err := j.NewStart(j.stored, attempt)
	if err != nil {
		return err
	}
	inventory := j.gpus.Inventory()
	start.Owner, start.Driver = proctree.Self(), inventory.Driver
	_, unconfirmed, unfit := target.Platform(j.Evidence.Config.Platforms, inventory.GPUs, j.Platform)
	if unconfirmed != "" {
		start.Unverified = append(start.Unverified, unconfirmed)
	}
	var prepared launch
	if unfit == nil {
		prepared, unfit = j.prepare(ctx, j.Cases[j.stored.Request.Case], start.Dir, start.Attempt)
	}
	start.Command = j.Evidence.Reader.Masker.Args(prepared.Command)
	if start, err = j.Evidence.Ledger.Begin(start); err != nil {
		return err
	}
	fmt.Fprintf(j.log, "unwaive: the run's folder is %s\n", start.Dir)

	seen := jobstore.Sighting{Stopped: notLaunched(unfit), At: time.Now()}
	if unfit == nil {
		seen = j.supervise(ctx, start, prepared)
	}
	seen.Format, seen.Held, seen.ExpectJUnit = record.Format, time.Since(j.began), prepared.expectJUnit
	return j.finish(ctx, start, seen)
}

// notLaunched voids a run whose workload never started.
func notLaunched(err error) *record.Finding {
	if err == nil {
		return nil
	}
	return &record.Finding{Outcome: record.Infra, Signature: "not launched: " + logscan.Signature(err.Error()), Evidence: []record.Evidence{{Text: err.Error()}}}
}

func (j *job) supervise(ctx context.Context, start record.Start, prepared launch) jobstore.Sighting {
	config := j.Evidence.Config
	watchers := j.startWatchers(ctx, start.Dir)
	workload, abort := context.WithCancel(ctx)
	defer abort()
	foreign := func() *record.Finding {
		if !prepared.generated {
			return nil
		}
		return trtllm.Fallback(config.Slurm.TensorRTLLM.Fallback, start.Dir)
	}
	// Slurm signals the workload as it signals the agent, so the logs are measured at once.
	signalled := make(chan map[string]int64, 1)
	stopListening := context.AfterFunc(ctx, func() { signalled <- agent.LogSizes(start.Dir) })

	var looked time.Duration
	result, err := agent.New(j.gpus, j.Evidence.Reader.Logs).Supervise(workload, agent.Spec{
		RunDir: start.Dir, Command: prepared.Command, Dir: prepared.Dir, Env: prepared.Env, Job: true,
		Limits: runner.Limits(config.Run, start.Plan),
		Progress: func(status agent.Status) {
			// The fallback comes early if it comes, so the looks grow rarer.
			if status.Elapsed > looked+looked/4 {
				if looked = status.Elapsed; foreign() != nil {
					abort()
				}
			}
		},
	})
	seen := jobstore.Sighting{At: time.Now(), Exit: result.Exit, Warnings: result.Warnings, Foreign: foreign()}
	if seen.Interrupted = !stopListening(); seen.Interrupted {
		seen.LogSizes = <-signalled
	}
	switch stop := result.Stop; {
	case stop != nil && stop.Outcome != record.Cancelled:
		seen.Stopped, seen.LogSizes = &stop.Finding, stop.LogSizes
	case err != nil && result.Exit == nil && stop == nil:
		seen.Stopped = notLaunched(err)
	case err != nil && stop == nil:
		// A run that could not be watched to its end must not pass.
		seen.Stopped = &record.Finding{Outcome: record.Unknown, Signature: "the run could not be recorded", Evidence: []record.Evidence{{Text: err.Error()}}}
	}
	seen.Warnings = append(seen.Warnings, watchers.stop()...)
	return seen
}

// quickQuery leaves most of the 30 s that Slurm gives a signalled job.
const quickQuery = 8 * time.Second

// finish records the run if the agent knows enough. When Slurm is ending the
// job, its final word is the better one, and whoever comes next waits for that.
func (j *job) finish(ctx context.Context, start record.Start, seen jobstore.Sighting) error {
	own := slurm.Job{ID: j.here.Job, Nodes: j.here.Nodes}
	client := j.Slurm
	client.Timeout = quickQuery
	if !seen.Interrupted {
		// The steps are signalled before the script, so the workload may have felt it first.
		queue, _ := client.Queue(ctx, j.stored.Folder.Name())
		if at := slices.IndexFunc(queue, func(queued slurm.Job) bool { return queued.ID == own.ID }); at >= 0 {
			own.State, own.Preempted = queue[at].State, queue[at].Preempted
		}
		ending := own.State == slurm.Completing || own.State.Final() || own.State.Queued()
		seen.Interrupted = ending || ctx.Err() != nil || (own.Preempted && (seen.Exit == nil || seen.Exit.Code != 0))
	}
	for i, warning := range seen.Warnings {
		seen.Warnings[i] = j.Evidence.Reader.Masker.Text(warning)
	}
	seen.Stopped, seen.Foreign = j.masked(seen.Stopped), j.masked(seen.Foreign)
	if err := j.stored.Folder.Sighting().Put(seen); err != nil {
		return err
	}
	facts, err := jobend.Gather(j.stored.Folder, own, j.UID)
	if err != nil {
		return err
	}
	if state := facts.Notice.State; state == slurm.Requeued || state == slurm.Preempted || state == slurm.NodeFail {
		// Were it requeued, it would wait for nodes only to exit, and hold up its replacement.
		_ = client.Cancel(context.WithoutCancel(ctx), own.ID)
	}
	if seen.Interrupted && !j.Upfront() {
		// This process alone is sure to know the secrets of the run.
		return cmp.Or(j.Evidence.Reader.Masker.ScrubRun(start.Dir, j.Evidence.Config.Launcher.SecretFiles), ErrFailed)
	}
	facts.Job.OutOfMemory = j.stepsOutOfMemory(ctx, client, start.Dir)
	run := j.Conclude(&facts, start)
	if seen.Interrupted && run.Outcome == record.Unknown {
		return ErrFailed
	}
	if err := j.Evidence.Ledger.Finish(run); err != nil {
		return err
	}
	j.Recorded(run.RunID)
	fmt.Fprintln(j.log, "unwaive: the outcome is", run.Outcome)
	if run.Outcome != record.Pass {
		return ErrFailed
	}
	return nil
}

// stepsOutOfMemory asks accounting when an agent saw a kill that it could not
// place, or was killed itself. A script can exit 0 over a step that Slurm knows to have died.
func (j *job) stepsOutOfMemory(ctx context.Context, client slurm.Client, runDir string) []slurm.Step {
	nodes, _ := agent.ReadNodes(runDir) // concluding reports what cannot be read
	if !slices.ContainsFunc(nodes, func(node record.Node) bool { return node.Host.OtherKills > 0 || node.Partial }) {
		return nil
	}
	const accountingLag = 2 * time.Second
	time.Sleep(accountingLag)
	history, _ := client.History(context.WithoutCancel(ctx), j.here.Job)
	// An earlier row is an earlier start, or another job that has had this id.
	if last := len(history) - 1; last >= 0 && (history[last].End.IsZero() || history[last].Name == j.stored.Folder.Name()) {
		return history[last].OutOfMemory
	}
	return nil
}

func (j *job) masked(finding *record.Finding) *record.Finding {
	if finding != nil {
		j.Evidence.Reader.Mask(finding)
	}
	return finding
}
