package main

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/evidence"
	"github.com/unwaive/unwaive/harness/proposal"
	"github.com/unwaive/unwaive/harness/terminal"
)

type applyFlags struct {
	judgeFlags
	changeFlags
	options proposal.Options
}

// applied is what apply prints.
type applied struct {
	*proposal.Proposal
	change
}

func newApplyCommand(shared *sharedFlags) *cobra.Command {
	flags := &applyFlags{}
	cmd := &cobra.Command{
		Use:   "apply [PATTERN...]",
		Short: "Remove the waivers of recovered cases, and write the pull request",
		Long: `Apply shows the change that the ledger's evidence supports, and with --write makes
it. It removes a waiver once every case under it has recovered, moves pre-merge
cases to post-merge, and edits the stage table to match. What stays waived is
listed with the reason. The pull request discloses every override.

Exit status: 0 when there is a change or nothing to do, 1 when there is no change
although a case has recovered or was asked for, 2 on trouble.`,
		Example: `  unwaive apply
  unwaive apply --write --body-file pr.md
  unwaive apply --bug 6571410 --allow-unchecked 6571410 --write`,
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := shared.settings(cmd)
			if err != nil {
				return err
			}
			flags.options.Patterns, flags.options.Now = args, time.Now()
			done, err := flags.run(cmd, config)
			if err != nil {
				return err
			}
			return printAnswer(cmd.OutOrStdout(), done, shared.json, done.Refused(flags.options))
		},
	}
	flags.judgeFlags.register(cmd.Flags())
	flags.changeFlags.register(cmd.Flags())
	cmd.Flags().StringSliceVar(&flags.options.Bugs, "bug", nil, "only waivers for this `BUG`")
	cmd.Flags().StringVar(&flags.options.Platform, "platform", "", "only cases on this platform, by `NAME`")
	cmd.Flags().BoolVar(&flags.options.Narrow, "narrow", false, "replace a partly recovered waiver with lines for what still fails")
	cmd.Flags().BoolVar(&flags.options.KeepPreMerge, "keep-pre-merge", false, "leave pre-merge cases there; a benchmark needs a passed gate")
	cmd.Flags().BoolVar(&flags.options.AllowUnverified, "allow-unverified", false, "accept runs that differ from CI's")
	cmd.Flags().StringSliceVar(&flags.options.AllowUnchecked, "allow-unchecked", nil, "accept an unchecked gate for this `BUG`, which was no slowdown")
	return cmd
}

func (a *applyFlags) run(cmd *cobra.Command, config configs.Config) (applied, error) {
	if err := a.apply(cmd.Flags(), &config); err != nil {
		return applied{}, err
	}
	source, err := evidence.Open(config)
	if err != nil {
		return applied{}, err
	}
	if a.baseline != "" {
		cases, err := source.Select(evidence.Selection{Patterns: a.options.Patterns, Bugs: a.options.Bugs})
		if err == nil {
			err = regate(cmd, source, cases)
		}
		if err != nil {
			return applied{}, err
		}
	}
	proposed, err := proposal.Build(source, a.options)
	if err != nil {
		return applied{}, err
	}
	for _, move := range proposed.Moves {
		if !a.write {
			break
		}
		if err := source.Ledger.AddMove(move); err != nil {
			return applied{}, err
		}
	}
	done, err := a.deliver(proposed.Draft, proposed.Request, source.Ledger)
	return applied{proposed, done}, err
}

func (a applied) print(out io.Writer) {
	style := terminal.Detect(out)
	a.printDiff(out, style)
	heading := func(tone terminal.Tone, text string) { fmt.Fprintln(out, style.Paint(tone, text)) }
	item := func(label, text string) { fmt.Fprint(out, style.Hanging(label, terminal.Plain(text))) }
	if len(a.Unwaived) > 0 {
		heading(terminal.Good, fmt.Sprintf("Unwaive (%d):", len(a.Unwaived)))
		var rows [][]string
		for _, unwaived := range a.Unwaived {
			rows = append(rows, plainCells("  "+unwaived.Platform, string(unwaived.Placement), unwaived.ID))
		}
		fmt.Fprintln(out, style.Table(nil, rows))
	}
	notRerun := 0
	for i, kept := range a.Kept {
		if !kept.Notable {
			notRerun++
			continue
		}
		if i == notRerun {
			heading(terminal.Caution, "Stays waived:")
		}
		item("  ", fmt.Sprintf("%s on %s (line %d)", kept.ID, cmp.Or(kept.Platform, "any platform"), kept.Waiver.Line))
		item("      ", kept.Reason)
		for _, edit := range kept.Edits {
			fmt.Fprintln(out, "      edit: "+terminal.Plain(edit))
		}
	}
	if notRerun > 0 {
		item("", fmt.Sprintf("Waived and not rerun: %d. `unwaive run` or `unwaive submit` reruns them.", notRerun))
	}
	if len(a.Kept) > 0 {
		fmt.Fprintln(out)
	}
	printRemarks(out, style, a.StageEdits, a.Overrides, a.Notes, a.Warnings)
	a.printNext(out, style)
}
