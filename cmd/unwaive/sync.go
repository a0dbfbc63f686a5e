package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func newSyncCommand(shared *sharedFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "sync",
		Short: "Send the ledger's records to the team's store, and fetch the others'",
		Long: `Sync exchanges records with the OpenSearch index that a team shares. Other
commands do so by themselves, within a time limit; sync is for after an outage
and for a first, large copy. Logs and samples stay where they were written.`,
		Example: "  unwaive sync --store https://search.example.com",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := shared.settings(cmd)
			if err != nil {
				return err
			}
			if config.Store.URL == "" {
				return errors.New("no store is set; give --store URL, or set store.url in unwaive.yaml")
			}
			team, local, err := openStore(config)
			if err != nil {
				return err
			}
			sent, sendErr := team.Send(cmd.Context(), local)
			fetched, fetchErr := team.Fetch(cmd.Context(), local)
			if err := cmp.Or(sendErr, fetchErr); err != nil {
				return fmt.Errorf("%w\nrecords sent: %d, fetched: %d; nothing is lost, and the next sync goes on from here", err, sent, fetched)
			}
			if shared.json {
				return printJSON(cmd.OutOrStdout(), map[string]int{"sent": sent, "fetched": fetched})
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Records sent: %d, fetched: %d.\n", sent, fetched)
			return nil
		},
	}
}
