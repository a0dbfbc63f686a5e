package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/unwaive/unwaive/baseline"
	"github.com/unwaive/unwaive/harness/dispatch"
	"github.com/unwaive/unwaive/harness/evidence"
	"github.com/unwaive/unwaive/harness/jobstore"
	"github.com/unwaive/unwaive/harness/report"
	"github.com/unwaive/unwaive/harness/terminal"
	"github.com/unwaive/unwaive/slurm"
)

type submitFlags struct {
	batchFlags
	slurm  dispatch.Request
	wait   bool
	resume string
}

func newSubmitCommand(shared *sharedFlags) *cobra.Command {
	flags := &submitFlags{}
	cmd := &cobra.Command{
		Use:   "submit [PATTERN...] [-- COMMAND...]",
		Short: "Rerun waived cases on a Slurm cluster, with nobody logged in",
		Long: `Submit queues a batch and returns. The batch stops each case once its verdict is
settled and replaces runs that the cluster voided, all by itself; come back to it
with status and report. Typed again, the same command takes up the same batch.

A command after -- runs once, on the job's first node, as it does for run.

Exit status: 0 when queued, 2 on trouble; with --wait, that of the report.`,
		Example: `  unwaive submit --platform GB300 --dry-run
  unwaive submit --platform GB300 --wheel build/tensorrt_llm-*.whl --max-gpu-hours 2000
  unwaive submit --case my-benchmark -n 5 --nodes 2 --wait -- ./benchmark.sh`,
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := shared.settings(cmd)
			if err != nil {
				return err
			}
			if err := cmp.Or(flags.apply(cmd, args, &config), flags.complete(cmd, shared, args)); err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			s := &submission{cmd: cmd, flags: flags, asJSON: shared.json}
			if s.source, err = evidence.Open(config); err != nil {
				return err
			}
			s.progress = newProgress(cmd.ErrOrStderr(), s.source.Reader.Masker)
			if s.history, err = baseline.Open(config.Baseline); err != nil {
				return err
			}
			if flags.resume != "" {
				return s.resume(ctx)
			}
			return s.submit(ctx)
		},
	}
	flags.register(cmd.Flags())
	own := cmd.Flags()
	own.StringVar(&flags.slurm.Profile, "cluster", "", "the cluster profile, by `NAME` (default: the one for the platform)")
	own.StringVar(&flags.slurm.Wheel, "wheel", "", "the TensorRT-LLM wheel of this commit, `FILE` (default: build one)")
	own.IntVar(&flags.slurm.Nodes, "nodes", 0, "nodes for a command after --, `N` (default: the case's, or 1)")
	own.IntVar(&flags.slurm.GPUsPerNode, "gpus-per-node", 0, "GPUs on each node for a command after --, `N`")
	own.Float64Var(&flags.slurm.MaxGPUHours, "max-gpu-hours", 0, "start no job that could take the batch past these `HOURS`")
	own.BoolVar(&flags.slurm.Parallel, "parallel", false, "after a first pass, queue a case's other runs at once")
	own.BoolVar(&flags.slurm.Offline, "dry-run", false, "print the plan, its cost and its scripts, and submit nothing")
	own.BoolVar(&flags.wait, "wait", false, "wait for the batch, and end with its report")
	own.StringVar(&flags.resume, "resume", "", "go on with the paused or interrupted `BATCH`")
	return cmd
}

// complete checks submit's own flags, and joins them with those that it shares with run.
func (f *submitFlags) complete(cmd *cobra.Command, shared *sharedFlags, args []string) error {
	request, changed := &f.slurm, cmd.Flags().Changed
	request.Request, request.Runs, request.AllRuns, request.MinRuns = f.request, f.runs, f.allRuns, f.minRuns
	if _, err := os.Stat(defaultConfigFile); err == nil || shared.configFile != "" {
		request.ConfigFile = cmp.Or(shared.configFile, defaultConfigFile)
	}
	const mostNodes = 4096
	switch {
	case changed("nodes") && (request.Nodes < 1 || request.Nodes > mostNodes), changed("gpus-per-node") && (request.GPUsPerNode < 1 || request.GPUsPerNode > mostNodes):
		return fmt.Errorf("--nodes and --gpus-per-node must be from 1 to %d", mostNodes)
	case (changed("nodes") || changed("gpus-per-node")) && len(request.Command) == 0:
		return errors.New("--nodes and --gpus-per-node size a command after --; a case's own size is set under cases in unwaive.yaml")
	case changed("max-gpu-hours") && !(request.MaxGPUHours > 0 && !math.IsInf(request.MaxGPUHours, 0)):
		return errors.New("--max-gpu-hours must be a number above 0")
	case changed("resume") && (f.resume == "" || len(args) > 0 || request.Offline || changed("case") || changed("runs") || changed("max-gpu-hours") || changed("wheel")):
		return errors.New("--resume takes a batch's id, and goes on with the cases and settings that it was submitted with")
	default:
		return nil
	}
}

// submission is one call of submit.
type submission struct {
	cmd      *cobra.Command
	flags    *submitFlags
	asJSON   bool
	source   *evidence.Source
	history  *baseline.Store
	progress *progress
}

func (s *submission) submit(ctx context.Context) error {
	request := s.flags.slurm
	plan, err := dispatch.NewPlan(ctx, s.source, request)
	if err != nil {
		return err
	}
	batch, err := plan.Earlier()
	if err != nil {
		return err
	}
	s.progress.refusals(plan.Refused, len(request.Patterns)+len(request.Bugs) > 0)
	for _, warning := range plan.Warnings {
		s.progress.Note(warning)
	}
	switch {
	case request.Offline:
		return printPreview(s.cmd.OutOrStdout(), plan, s.asJSON)
	case batch != nil:
		s.progress.Note("this command has already started batch " + batch.ID + "; going on with that")
	case plan.PlannedRuns() == 0:
		s.progress.Note("every case is settled on this commit already; -n asks for more runs")
		plan.ID = ""
		if err := dispatch.LookUpBaselines(ctx, s.source, s.history, &plan.Batch); err != nil {
			return err
		}
		return s.report(&plan.Batch)
	default:
		if batch, err = plan.Create(ctx); err != nil {
			return err
		}
		fmt.Fprintf(s.cmd.ErrOrStderr(), "Batch %s: cases: %d, runs: up to %d, GPU-hours: at most %.1f.\n", batch.ID, len(plan.Cases), plan.PlannedRuns(), plan.Budget.Hours())
	}
	return s.drive(ctx, batch)
}

func (s *submission) resume(ctx context.Context) error {
	folder, err := oneBatch(s.source.Config, s.flags.resume)
	if err != nil {
		return err
	}
	batch, err := dispatch.Open(folder, s.source.Config)
	if err == nil {
		err = batch.Resume(ctx)
	}
	if err != nil {
		return err
	}
	return s.drive(ctx, batch)
}

func (s *submission) drive(ctx context.Context, batch *dispatch.Batch) error {
	// The baselines go first: once jobs are queued, the batch may finish without this process.
	if err := dispatch.LookUpBaselines(ctx, s.source, s.history, batch.Batch); err != nil {
		return err
	}
	var status *dispatch.Status
	var err error
	if s.flags.wait {
		var statuses []*dispatch.Status
		if statuses, err = dispatch.Follow(ctx, []*dispatch.Batch{batch}, statusWatcher(s.cmd.ErrOrStderr(), false)); err == nil {
			status = statuses[0]
		}
	} else if err = batch.Persist(ctx, submitTries); err == nil {
		status, err = batch.Status()
	}
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted; batch %s stands, so `unwaive status` takes it up and `unwaive cancel %[1]s` ends it", batch.ID)
	case errors.Is(err, slurm.ErrNoAnswer) || errors.Is(err, slurm.ErrSubmitLimit):
		return fmt.Errorf("%w; batch %s is stored, and the same command or `unwaive status` goes on with it", err, batch.ID)
	case err != nil:
		return err
	}
	err = s.conclude(batch, status)
	return cmp.Or(batch.Acknowledge(), err)
}

// submitTries is how often submit asks a Slurm that does not answer, before it leaves that to status.
const submitTries = 3

func (s *submission) conclude(batch *dispatch.Batch, status *dispatch.Status) error {
	stderr := s.cmd.ErrOrStderr()
	var err error
	if s.flags.wait {
		printBatchSummary(stderr, terminal.Detect(stderr), status)
		s.source = batch.Evidence
		err = s.report(batch.Batch)
	} else {
		err = printStatuses(s.cmd.OutOrStdout(), []*dispatch.Status{status}, s.asJSON)
		if !status.Settled() {
			fmt.Fprintf(stderr, "You can log out. `unwaive status` shows how far it is, and `unwaive report --batch %s` the verdicts.\n", batch.ID)
		}
	}
	if status.State == dispatch.Paused {
		return fmt.Errorf("batch %s is paused", batch.ID)
	}
	return err
}

func (s *submission) report(batch *jobstore.Batch) error {
	results, err := dispatch.Results(s.source, batch)
	if err != nil {
		return err
	}
	document := &report.Document{Cases: results, Batch: batch.ID, Refused: batch.Refused}
	if batch.Soak {
		return endSoakBatch(s.cmd.OutOrStdout(), document, s.asJSON)
	}
	return cmp.Or(printReport(s.cmd.OutOrStdout(), document, s.asJSON, false), answer(document))
}
