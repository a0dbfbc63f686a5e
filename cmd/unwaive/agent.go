package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/unwaive/unwaive/harness/jobagent"
	"github.com/unwaive/unwaive/harness/jobstore"
)

func newAgentCommand(*sharedFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Monitor a node inside a Slurm job that submit started",
		Long: `Agent is what the jobs of a batch run; the scripts that submit writes start it.
It stays outside the workload's container, and streams its samples to the ledger.`,
		Example: "  unwaive agent job .unwaive/batches/3f9c01ab22d7 12",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		agentRole("job BATCH-DIR NUMBER", "Make a job's run, or its preflight, on the job's first node", " 12", 2,
			func(ctx context.Context, cmd *cobra.Command, batch jobstore.Folder, args []string) error {
				number, err := strconv.Atoi(args[1])
				if err != nil {
					return fmt.Errorf("%q is not a job's number", args[1])
				}
				return jobagent.Run(ctx, batch, number, cmd.ErrOrStderr())
			}),
		agentRole("watch BATCH-DIR RUN-DIR", "Monitor one of a job's other nodes until standard input ends", ` "$UNWAIVE_RUN_DIR"`, 2,
			func(ctx context.Context, cmd *cobra.Command, batch jobstore.Folder, args []string) error {
				return jobagent.Watch(ctx, batch, args[1], cmd.InOrStdin(), cmd.OutOrStdout())
			}),
		agentRole("close BATCH-DIR", "Record the jobs that have ended, and submit the next", "", 1,
			func(ctx context.Context, _ *cobra.Command, batch jobstore.Folder, _ []string) error {
				return jobagent.Close(ctx, batch)
			}),
	)
	return cmd
}

func agentRole(use, short, exampleArgs string, args int, role func(context.Context, *cobra.Command, jobstore.Folder, []string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(args),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			if err := role(ctx, cmd, jobstore.Folder(args[0]), args); !errors.Is(err, jobagent.ErrFailed) {
				return err
			}
			return errNegative
		},
	}
	cmd.Example = "  unwaive agent " + cmd.Name() + " .unwaive/batches/3f9c01ab22d7" + exampleArgs
	return cmd
}
