package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/unwaive/unwaive/harness/demo"
)

func newDemoWorkloadCommand(*sharedFlags) *cobra.Command {
	return &cobra.Command{
		Use:     demo.WorkloadCommand + " ROLE ID [URL]",
		Short:   "Play the demo's stand-in harness, server or client",
		Example: "  unwaive " + demo.WorkloadCommand + " harness 'perf/test_perf_sanity.py::test_e2e[aggr-demo-mended]'",
		Hidden:  true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := demo.Play(args); err != nil {
				// The line is the workload's, so it goes into its log without our name.
				fmt.Fprintln(cmd.ErrOrStderr(), err)
				return errNegative
			}
			return nil
		},
	}
}
