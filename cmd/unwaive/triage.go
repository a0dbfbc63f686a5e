package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/evidence"
	"github.com/unwaive/unwaive/harness/plan"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/rootcause"
	"github.com/unwaive/unwaive/harness/triage"
	"github.com/unwaive/unwaive/harness/waive"
)

type triageFlags struct {
	changeFlags
	platform, now, signature, bug string
	window                        configs.Duration
	waive, verbose                bool
}

// triaged is what triage prints.
type triaged struct {
	triage.Result
	// Waivers is set with --waive.
	Waivers *proposedWaivers `json:"waivers,omitempty"`
}

type proposedWaivers struct {
	*waive.Proposal
	change
}

func newTriageCommand(shared *sharedFlags) *cobra.Command {
	flags := &triageFlags{}
	cmd := &cobra.Command{
		Use:   "triage [PATTERN...]",
		Short: "Say whether failures in CI call for a waiver",
		Long: `Triage groups the failures of recent CI builds, as recorded by soak record, by
signature and platform. A group is broken on main, a host condition, flaky, or
recovered by itself. Only a break gets a waiver, with --waive.

Exit status: 1 when something is broken, else 0. With --waive: 0 when every break
gets a line or has one, 1 when one does not or nothing is broken. 2 on trouble.`,
		Example: `  unwaive triage
  unwaive triage --platform H100 --window 2d --now 2026-08-18T09:00:00Z
  unwaive triage --waive --bug https://nvbugs/6571410 --signature finishShrink --write`,
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := shared.settings(cmd)
			if err != nil {
				return err
			}
			config.Triage.Window = cmp.Or(flags.window, config.Triage.Window)
			done, err := flags.run(config, args)
			if err != nil {
				return err
			}
			if shared.json {
				err = printJSON(cmd.OutOrStdout(), done)
			} else {
				done.print(cmd.OutOrStdout(), flags.verbose)
			}
			if err == nil && done.negative() {
				return errNegative
			}
			return err
		},
	}
	own := cmd.Flags()
	flags.register(own)
	own.StringVar(&flags.platform, "platform", "", "only this platform, by `NAME`")
	own.StringVar(&flags.signature, "signature", "", "only groups whose signature holds this `TEXT`")
	own.Var(&flags.window, "window", "how far back to look, such as 36h (default from the policy: 7d)")
	own.StringVar(&flags.now, "now", "", "judge the builds as they stood at this `TIME`, in RFC 3339")
	own.BoolVar(&flags.waive, "waive", false, "propose waivers for what is broken")
	own.StringVar(&flags.bug, "bug", "", "the bug that the waivers name, by `URL` or number")
	own.BoolVarP(&flags.verbose, "verbose", "v", false, "list every case and build of a group")
	return cmd
}

func (t *triageFlags) run(config configs.Config, patterns []string) (done triaged, err error) {
	var reason string
	switch {
	case t.waive && t.bug == "":
		return done, errors.New("--waive needs --bug URL, since a waiver without a bug is never followed up")
	case t.waive:
		if reason, err = waive.Reason(t.bug); err != nil {
			return done, err
		}
	case t.bug != "" || t.write || t.bodyFile != "":
		return done, errors.New("--bug, --write and --body-file go with --waive")
	}
	source, err := evidence.Open(config)
	if err != nil {
		return done, err
	}
	if done.Result, err = t.judge(source, patterns); err != nil || !t.waive {
		return done, err
	}
	done.Waivers = &proposedWaivers{}
	if done.Waivers.Proposal, err = waive.Propose(config, done.Broken(), reason); err != nil {
		return done, err
	}
	done.Waivers.change, err = t.deliver(done.Waivers.Draft, done.Waivers.Request, source.Ledger)
	return done, err
}

func (t *triageFlags) judge(source *evidence.Source, patterns []string) (triage.Result, error) {
	now := time.Now()
	if t.now != "" {
		var err error
		if now, err = parseTime("--now", t.now); err != nil {
			return triage.Result{}, err
		}
	}
	selected := selectionFlags{Selection: evidence.Selection{Platform: t.platform, AllOfCI: true}}
	cases, err := source.Select(selected.selection(source.Config, nil))
	if err != nil && !errors.Is(err, evidence.ErrNoRuns) {
		return triage.Result{}, err
	}
	histories := make([]*record.History, len(cases))
	for i, current := range cases {
		histories[i] = &current.History
	}
	result := triage.Judge(source.Config.Triage, histories, now)
	if result.Runs == 0 {
		return result, errors.New(strings.Join(append([]string{
			"the ledger " + source.Ledger.Root() + " holds no CI run to judge; record builds with `unwaive soak record`, or name another ledger with --ledger",
		}, result.Notes...), "; "))
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(histories, func(history *record.History) bool { return plan.Matches(pattern, history.ID) }) {
			return result, fmt.Errorf("no case in the ledger matches %q", pattern)
		}
	}
	return result.Only(
		func(id string) bool {
			return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return plan.Matches(pattern, id) })
		},
		func(group triage.Group) bool {
			return t.signature == "" || rootcause.SameFault(t.signature, group.Signature)
		},
	), nil
}

func (t triaged) negative() bool {
	if t.Waivers == nil {
		return len(t.Broken()) > 0
	}
	return len(t.Broken()) == 0 || len(t.Waivers.Withheld) > 0
}
