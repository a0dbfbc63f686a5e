package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/promote"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/terminal"
	"github.com/unwaive/unwaive/harness/waive"
)

type soakPromoteFlags struct {
	streaks streakFlags
	changeFlags
	options promote.Options
	bug     string
}

// promoted is what promote prints.
type promoted struct {
	*promote.Promotion
	change
}

func newSoakPromoteCommand(shared *sharedFlags) *cobra.Command {
	flags := &soakPromoteFlags{}
	cmd := &cobra.Command{
		Use:   "promote [PATTERN...]",
		Short: "Move ready cases back to pre-merge, and write the pull request",
		Long: `Promote shows the change that the streaks support, and with --write makes it. A
ready case that apply moved to post-merge goes back to where it stood. An
unwaived case that keeps failing gets a new waiver.

Exit status: 0 when there is a change or nothing to do, 1 when there is no change
although a streak calls for one or a case was asked for, 2 on trouble.`,
		Example: `  unwaive soak promote
  unwaive soak promote --write --body-file pr.md
  unwaive soak promote gemma4 --waive-bug https://nvbugs/6600123 --write`,
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := shared.settings(cmd)
			if err != nil {
				return err
			}
			done, err := flags.run(cmd, config, args)
			if err != nil {
				return err
			}
			return printAnswer(cmd.OutOrStdout(), done, shared.json, done.Refused(flags.options))
		},
	}
	flags.streaks.register(cmd)
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&flags.options.AllowUnverified, "allow-unverified", false, "accept a streak with runs that differ from CI's")
	cmd.Flags().StringVar(&flags.bug, "waive-bug", "", "the `BUG` that new waivers name (default the one that the case was waived for)")
	return cmd
}

func (f *soakPromoteFlags) run(cmd *cobra.Command, config configs.Config, patterns []string) (done promoted, err error) {
	if f.bug != "" {
		if f.options.Reason, err = waive.Reason(f.bug); err != nil {
			return done, fmt.Errorf("--waive-bug: %w", err)
		}
	}
	source, selection, err := f.streaks.open(cmd, config, patterns)
	if err != nil {
		return done, err
	}
	defer noteDamagedBuilds(cmd, source)
	f.options.Selection = selection
	if done.Promotion, err = promote.Build(source, f.options); err == nil {
		done.change, err = f.deliver(done.Draft, done.Request, source.Ledger)
	}
	return done, err
}

func (p promoted) print(out io.Writer) {
	style := terminal.Detect(out)
	p.printDiff(out, style)
	for _, group := range []struct {
		title string
		tone  terminal.Tone
		cases []promote.Case
		why   func(promote.Case) string
	}{
		{"Back to pre-merge", terminal.Good, p.Promoted, func(c promote.Case) string { return c.Streak.Span() }},
		{"Waive again", terminal.Bad, p.Waived, func(c promote.Case) string {
			return c.Streak.Span() + ", the last with " + record.DescribeFailure(c.Streak.Break.Outcome, c.Streak.Break.Signature)
		}},
		{"Left as they are", terminal.Caution, p.Held, func(c promote.Case) string { return c.Reason }},
	} {
		if len(group.cases) == 0 {
			continue
		}
		fmt.Fprintln(out, style.Paint(group.tone, fmt.Sprintf("%s (%d):", group.title, len(group.cases))))
		for _, c := range group.cases {
			fmt.Fprint(out, style.Hanging("  ", terminal.Plain(c.ID+" on "+c.Platform)), style.Hanging("      ", terminal.Plain(group.why(c))))
			for _, edit := range c.Edits {
				fmt.Fprintln(out, "      edit: "+terminal.Plain(edit))
			}
		}
		fmt.Fprintln(out)
	}
	printRemarks(out, style, p.StageEdits, p.Overrides, p.Notes, nil)
	p.printNext(out, style)
}
