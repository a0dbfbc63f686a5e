package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/ledger"
	"github.com/unwaive/unwaive/harness/store"
	"github.com/unwaive/unwaive/harness/terminal"
)

// noStore, as the store's URL, switches a configured one off.
const noStore = "none"

// storeUse is what a command does with the team's store.
type storeUse struct {
	fetch, send bool
	// strict refuses to go on from the local ledger alone.
	strict bool
}

var storeUses = map[string]storeUse{
	"apply":        {fetch: true, send: true, strict: true},
	"cancel":       {send: true},
	"compare":      {fetch: true, send: true},
	"fix":          {fetch: true, send: true},
	"import":       {fetch: true, send: true},
	"report":       {fetch: true, send: true},
	"run":          {fetch: true, send: true},
	"soak promote": {fetch: true, send: true, strict: true},
	"soak record":  {send: true},
	"soak status":  {fetch: true},
	"status":       {send: true},
	"submit":       {fetch: true, send: true},
	"sync":         {},
	"doctor":       {},
	"triage":       {fetch: true},
	"void":         {fetch: true, send: true},
}

// shareThroughStore gives the commands under parent their --store flag, and
// has them fetch before their work and send after it.
func shareThroughStore(parent *cobra.Command, shared *sharedFlags) {
	for _, cmd := range parent.Commands() {
		shareThroughStore(cmd, shared)
		use, uses := storeUses[strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")]
		if !uses {
			continue
		}
		cmd.Flags().StringVar(&shared.store, "store", "", "the team's OpenSearch `URL`, or "+noStore+" (default store.url)")
		if work := cmd.RunE; use.fetch || use.send {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				return use.around(cmd, shared, func() error { return work(cmd, args) })
			}
		}
	}
}

func (u storeUse) around(cmd *cobra.Command, shared *sharedFlags, work func() error) error {
	config, err := shared.settings(cmd)
	if err != nil {
		return err
	}
	if config.Store.URL == "" {
		return work()
	}
	team, local, err := openStore(config)
	if err != nil {
		return err
	}
	exchange := func(direction func(context.Context, *ledger.Ledger) (int, error)) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(config.Store.Deadline))
		defer cancel()
		_, err := direction(ctx, local)
		return err
	}
	note := func(format string, err error) {
		fmt.Fprintln(cmd.ErrOrStderr(), "note: "+terminal.Plain(fmt.Sprintf(format, err)))
	}
	if u.fetch {
		if err := exchange(team.Fetch); err != nil && u.strict {
			return fmt.Errorf("the store may hold a failure that this ledger lacks, and could not be read: %w; try again, or give --store %s", err, noStore)
		} else if err != nil {
			note("the store could not be read in full (%v); this answer may lack others' runs, and `unwaive sync` fetches them", err)
		}
	}
	workErr := work()
	if u.send {
		if err := exchange(team.Send); err != nil {
			note("not everything reached the store (%v); it stays in the local ledger, and `unwaive sync` sends it later", err)
		}
	}
	return workErr
}

func openStore(config configs.Config) (*store.Store, *ledger.Ledger, error) {
	team, storeErr := store.Open(config)
	local, ledgerErr := ledger.Open(string(config.Ledger))
	return team, local, cmp.Or(storeErr, ledgerErr)
}
