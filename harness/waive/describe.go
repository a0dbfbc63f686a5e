package waive

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/unwaive/unwaive/harness/markdown"
	"github.com/unwaive/unwaive/harness/pullrequest"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/triage"
	"github.com/unwaive/unwaive/harness/waiver"
)

// What is cut first from a body that is too long.
const (
	rankBuilds = iota
	rankCases
	rankLines
	rankFaults
)

func (p *Proposal) describe() error {
	policy := p.policyText()
	p.Inputs, p.Policy = p.hashInputs(), fmt.Sprintf("%x", sha256.Sum256([]byte(policy)))
	var cases, platforms []string
	for _, group := range p.groups {
		platforms = append(platforms, group.Platform)
		for _, broke := range group.Breaks {
			cases = append(cases, broke.Case)
		}
	}
	subject := english.Plural(len(distinct(cases)), "case", "")
	where := english.WordSeries(distinct(platforms), "and")
	rule := p.config.Triage
	request, err := pullrequest.New(pullrequest.Outline{
		Bugs: []string{p.ticket()}, Type: "test", Summary: fmt.Sprintf("Waive %s broken on main on %s", subject, where),
		Description: []pullrequest.Section{
			{
				Text: fmt.Sprintf("This waives %s on %s, for %s. Each failed at least %s in one way within %s, the last of them under %s before this was written, and has not passed since.",
					subject, markdown.Text(where), markdown.Link(p.reason, p.reason), english.Plural(rule.Failures, "build", ""), rule.Within, rule.Fresh),
				Rows: each(p.Lines, markdown.Code), Rank: rankLines,
			},
			p.faults(), p.cases(), p.builds(),
			{Heading: "Notes", Rows: each(p.Notes, markdown.Text), Rank: rankFaults},
			p.removal(),
			{Heading: "Inputs", Text: "The same runs, waivers and policy give the same change.\n\n" +
				markdown.Block("inputs sha256: "+p.Inputs, "policy sha256: "+p.Policy, "policy: "+policy)},
		},
		Coverage:  []pullrequest.Section{{Text: "No test changes. The cases above stop running within the scope of their lines, and nowhere else."}},
		Stages:    distinct(p.stages),
		Checklist: []string{"Only the waivers file changes.", "Each new line names its bug."},
	})
	p.Request = &request
	return err
}

// ticket is the bug's number if the title can link to it.
func (p *Proposal) ticket() string {
	if !strings.Contains(strings.ToLower(p.reason), "//nvbugs") {
		return ""
	}
	return waiver.BugNumber(p.reason)
}

func (p *Proposal) policyText() string {
	rule := p.config.Triage
	return fmt.Sprintf("window=%s failures=%d within=%s fresh=%s chance=%g long_streak=%d", rule.Window, rule.Failures, rule.Within, rule.Fresh, rule.Chance, rule.LongStreak)
}

// hashInputs covers the bug, the waivers as they were, and each waived case's runs.
func (p *Proposal) hashInputs() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q\n", p.reason)
	for _, line := range p.Draft.Checkout.Waivers.Lines {
		fmt.Fprintf(hash, "%q\n", line.Text)
	}
	for _, group := range p.groups {
		for _, broke := range group.Breaks {
			fmt.Fprintln(hash, broke.Inputs)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (p *Proposal) faults() pullrequest.Section {
	section := pullrequest.Section{Heading: "Evidence", Rank: rankFaults, Header: []string{"Fault", "Platform", "Signature", "Onset", "Latest failure", "Finding"}}
	for i, group := range p.groups {
		section.Rows = append(section.Rows, markdown.Row(
			fmt.Sprint(i+1), markdown.Text(group.Platform), markdown.CodeCell(group.Signature), stamp(group.Onset), stamp(group.Latest), markdown.Text(group.Reason)))
	}
	return section
}

func (p *Proposal) cases() pullrequest.Section {
	section := pullrequest.Section{Rank: rankCases, Header: []string{"Fault", "Case", "Failures in a row", "Last good commit", "First bad commit"}}
	for i, group := range p.groups {
		for _, broke := range group.Breaks {
			section.Rows = append(section.Rows, markdown.Row(
				fmt.Sprint(i+1), markdown.CodeCell(broke.Case), fmt.Sprint(broke.Failures), commit(broke.LastGood), commit(broke.FirstBad)))
		}
	}
	return section
}

func (p *Proposal) builds() pullrequest.Section {
	section := pullrequest.Section{Rank: rankBuilds, Header: []string{"Fault", "Failing build", "Time", "Commit", "Nodes"}}
	for i, group := range p.groups {
		section.Rows = append(section.Rows, each(group.Builds, func(build triage.Build) string {
			return markdown.Row(fmt.Sprint(i+1), markdown.Link(build.URL, build.URL), stamp(build.Time), commit(build.Commit), markdown.Text(strings.Join(build.Nodes, ", ")))
		})...)
	}
	return section
}

func (p *Proposal) removal() pullrequest.Section {
	selection := "--case ID"
	if number := waiver.BugNumber(p.reason); number != "" {
		selection = "--bug " + number
	}
	return pullrequest.Section{Heading: "Condition for removal", Text: fmt.Sprintf(
		"Remove a line once its case is `recovered` on its platform: at least %d reruns on one commit, all passing, with no performance regression. "+
			"`unwaive run %s` or `unwaive submit %[2]s` makes the reruns, and `unwaive apply` removes the lines.", p.config.Policy.MinRuns, selection)}
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

func commit(hash string) string {
	if hash == "" {
		return "not on record"
	}
	return markdown.CodeCell(record.ShortCommit(hash))
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

func each[T any](items []T, render func(T) string) []string {
	rendered := make([]string, len(items))
	for i, item := range items {
		rendered[i] = render(item)
	}
	return rendered
}
