package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/unwaive/unwaive/harness/evidence"
	"github.com/unwaive/unwaive/harness/terminal"
)

// noteDamagedBuilds also names the builds that no case's answer depends on.
func noteDamagedBuilds(cmd *cobra.Command, source *evidence.Source) {
	for _, damage := range source.Ledger.DamagedBuilds() {
		fmt.Fprintf(cmd.ErrOrStderr(), "damaged: %s; record the build's file again, or restore this from a copy of the ledger\n",
			terminal.Plain(damage.File+": "+damage.Problem))
	}
}
