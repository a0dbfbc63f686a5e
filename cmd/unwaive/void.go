package main

import (
	"errors"
	"fmt"
	"io"
	"os/user"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/evidence"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/terminal"
	"github.com/unwaive/unwaive/harness/verdict"
)

type voidFlags struct {
	selectionFlags
	filter evidence.RunFilter
	reason string
	dryRun bool
}

// voided is one case's part of what void did.
type voided struct {
	record.Voiding
	Verdict verdict.Verdict `json:"verdict"`
}

func newVoidCommand(shared *sharedFlags) *cobra.Command {
	flags := &voidFlags{}
	cmd := &cobra.Command{
		Use:   "void [RUN_ID|PATTERN...] --reason TEXT",
		Short: "Set aside runs that say nothing about their case",
		Long: `Void sets aside runs that a mistake spoiled, such as a mistyped image. They stay
in the ledger, and every report and pull request lists them with the reason.
A run must fit all the filters given, and a case's whole id means that case alone.
Voiding cannot be undone: try --dry-run.`,
		Example: `  unwaive void 3f9c2a71b0de --reason "ran with the wrong wheel"
  unwaive void --batch 81c0d2e4a6f1 --signature "No such file" --reason "models were not mounted"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := shared.settings(cmd)
			if err != nil {
				return err
			}
			done, err := flags.void(config, args)
			if err != nil {
				return err
			}
			if shared.json {
				return printJSON(cmd.OutOrStdout(), struct {
					Voided []voided `json:"voided"`
					DryRun bool     `json:"dry_run"`
				}{done, flags.dryRun})
			}
			printVoided(cmd.OutOrStdout(), done, flags.dryRun)
			return nil
		},
	}
	flags.register(cmd.Flags())
	cmd.Flags().StringVar(&flags.reason, "reason", "", "why the runs say nothing, as `TEXT` for reviewers (required)")
	cmd.Flags().StringSliceVar(&flags.filter.RunIDs, "run", nil, "only the run with this `ID`; also takes an open or damaged one")
	cmd.Flags().StringVar(&flags.filter.Signature, "signature", "", "only runs whose signature holds this `TEXT`")
	cmd.Flags().StringVar((*string)(&flags.filter.Outcome), "outcome", "", "only runs with this `OUTCOME`")
	cmd.Flags().StringVar(&flags.filter.Commit, "on-commit", "", "only runs of the commit that starts with `SHA`")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "show what would be set aside")
	return cmd
}

func (v *voidFlags) void(config configs.Config, args []string) ([]voided, error) {
	v.filter.Batch = v.Batch
	switch {
	case strings.TrimSpace(v.reason) == "":
		return nil, errors.New("say why with --reason TEXT; reports and pull requests show it")
	case v.filter.Outcome != "" && !v.filter.Outcome.Valid():
		return nil, fmt.Errorf("%q is not an outcome; use one that `unwaive report` shows, such as config", v.filter.Outcome)
	case len(args)+len(v.filter.RunIDs)+len(v.Bugs) == 0 && v.Batch == "" && v.filter.Signature == "":
		return nil, errors.New("say which runs: give run ids, a pattern, --batch, --bug or --signature")
	}
	source, err := evidence.Open(config)
	if err != nil {
		return nil, err
	}
	var patterns []string
	for _, arg := range args {
		if source.Ledger.HasRun(arg) {
			v.filter.RunIDs = append(v.filter.RunIDs, arg)
		} else {
			patterns = append(patterns, arg)
		}
	}
	v.AllOfCI = len(v.filter.RunIDs) > 0
	cases, err := source.Select(v.selection(config, patterns))
	if err != nil {
		return nil, err
	}
	by := ""
	if account, err := user.Current(); err == nil {
		by = account.Username
	}
	voidings, err := source.PlanVoiding(evidence.Named(cases, patterns), v.filter, v.reason, by)
	if err != nil {
		return nil, err
	}
	done := []voided{}
	for _, voiding := range voidings {
		if !v.dryRun {
			if err := source.Ledger.AddVoiding(voiding); err != nil {
				return nil, err
			}
		}
		index := slices.IndexFunc(cases, func(e *verdict.Evidence) bool { return e.Case == voiding.Case })
		done = append(done, voided{voiding, source.Judge(cases[index]).Verdict})
	}
	return done, nil
}

func printVoided(out io.Writer, done []voided, dryRun bool) {
	if len(done) == 0 {
		fmt.Fprintln(out, "Those runs are set aside already.")
	}
	did, is := "set aside", "is now"
	if dryRun {
		did, is = "would set aside", "would be"
	}
	for _, entry := range done {
		fmt.Fprintln(out, terminal.Plain(fmt.Sprintf("%s on %s: %s %s; the verdict %s %s",
			entry.ID, entry.Platform, did, strings.Join(entry.RunIDs, ", "), is, entry.Verdict)))
	}
}
