package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/unwaive/unwaive/harness/audit"
	"github.com/unwaive/unwaive/harness/terminal"
)

// How much the text shows of a long list; --json has it all.
const (
	shownLineNumbers = 12
	shownCandidates  = 15
	scopeWidth       = 14
)

func listText(style terminal.Style, waivers []listedWaiver) string {
	if len(waivers) == 0 {
		return "No waivers.\n"
	}
	var rows [][]string
	var problems, warnings lineNotes
	cases, troubled := map[[2]string]bool{}, 0
	for _, waiver := range waivers {
		number := strconv.Itoa(waiver.Line)
		if waiver.Problem != "" {
			number, troubled = style.Paint(terminal.Bad, number+"!"), troubled+1
		}
		waiver.Scope = text.Snip(waiver.Scope, scopeWidth, "…")
		problems.add(waiver.Line, waiver.Problem)
		warnings.add(waiver.Line, waiver.Warning)
		if len(waiver.Cases) == 0 {
			rows = append(rows, append([]string{number}, plainCells(waiver.Bug, waiver.Scope, "", "", "", "", "", "", waiver.Test)...))
		}
		for _, listed := range waiver.Cases {
			cases[[2]string{listed.ID, listed.Platform}] = true
			rows = append(rows, append([]string{number}, caseCells(waiver, listed)...))
			problems.add(waiver.Line, listed.Problem)
			warnings.add(waiver.Line, slices.Concat(listed.Warnings, listed.Overrides)...)
		}
	}
	header := []string{"LINE", "BUG", "SCOPE", "PLATFORM", "STAGE", "GPUS", "NODES", "GPU-H", "PROMPTS", "CASE"}
	summary := fmt.Sprintf("%s, %s", english.Plural(len(waivers), "waiver", ""), english.Plural(len(cases), "case", ""))
	if troubled > 0 {
		summary += fmt.Sprintf("; %s cannot be planned", english.Plural(troubled, "line", ""))
	}
	return style.Table(header, rows) +
		problems.text(style, style.Paint(terminal.Bad, "Cannot be planned (!)")) +
		warnings.text(style, style.Paint(terminal.Caution, "Warnings")) +
		"\n" + style.Hanging("", summary+". GPU-H is the most that one run may take in CI.")
}

func caseCells(waiver listedWaiver, listed listedCase) []string {
	var gpus, nodes, hours string
	if listed.GPUs != nil {
		gpus, nodes, hours = strconv.Itoa(*listed.GPUs), strconv.Itoa(*listed.Nodes), humanize.FtoaWithDigits(*listed.GPUHours, 2)
	}
	prompts := make([]string, len(listed.NumPrompts))
	for i, count := range listed.NumPrompts {
		if prompts[i] = "timed"; count != nil {
			prompts[i] = strconv.Itoa(*count)
		}
	}
	stage := strings.ReplaceAll(strings.Join(listed.Stages, "+"), "_merge", "")
	return plainCells(waiver.Bug, waiver.Scope, listed.Platform, stage, gpus, nodes, hours, strings.Join(prompts, ","), listed.ID)
}

// plainCells makes texts safe to print, with a dash for an empty one.
func plainCells(texts ...string) []string {
	cells := make([]string, len(texts))
	for i, cell := range texts {
		cells[i] = cmp.Or(terminal.Plain(cell), "-")
	}
	return cells
}

// lineNotes gives a remark once, with all the lines that it is about.
type lineNotes struct {
	order []string
	lines map[string][]string
}

func (n *lineNotes) add(line int, notes ...string) {
	if n.lines == nil {
		n.lines = map[string][]string{}
	}
	for _, note := range notes {
		lines, number := n.lines[note], strconv.Itoa(line)
		if note == "" || (len(lines) > 0 && lines[len(lines)-1] == number) {
			continue
		}
		if len(lines) == 0 {
			n.order = append(n.order, note)
		}
		n.lines[note] = append(lines, number)
	}
}

func (n *lineNotes) text(style terminal.Style, title string) string {
	if len(n.order) == 0 {
		return ""
	}
	var page strings.Builder
	page.WriteString("\n" + title + "\n")
	for _, note := range n.order {
		lines := n.lines[note]
		where := english.PluralWord(len(lines), "line", "") + " " + strings.Join(lines[:min(len(lines), shownLineNumbers)], ", ")
		if len(lines) > shownLineNumbers {
			where += fmt.Sprintf(" and %d more", len(lines)-shownLineNumbers)
		}
		page.WriteString(style.Hanging("  - ", where+": "+terminal.Plain(note)))
	}
	return page.String()
}

var auditTitles = map[audit.Kind]string{
	audit.Ineffective: "Waives nothing",
	audit.Duplicate:   "Duplicated",
	audit.Shadowed:    "Shadowed by a wider waiver",
	audit.Gone:        "For a case that is gone",
	audit.Unlisted:    "For a config that no list runs",
	audit.NoBug:       "Without a bug",
	audit.Stale:       "Old and not rerun",
}

func auditText(style terminal.Style, report audit.Report, waivers int) string {
	var page strings.Builder
	for _, kind := range audit.Kinds {
		findings := slices.DeleteFunc(slices.Clone(report.Findings), func(finding audit.Finding) bool { return finding.Kind != kind })
		if len(findings) == 0 {
			continue
		}
		fmt.Fprintf(&page, "%s (%d)\n", style.Paint(terminal.Strong, auditTitles[kind]), len(findings))
		for _, finding := range findings {
			test := finding.Test
			if finding.Scope != "" {
				test = "full:" + finding.Scope + "/" + test
			}
			fmt.Fprintf(&page, "  %-5d %s\n", finding.Line, terminal.Plain(test))
			page.WriteString(style.Hanging("        ", terminal.Plain(finding.Detail)))
		}
		page.WriteString("\n")
	}
	page.WriteString(rankingText(style, report.Next))
	for _, gap := range report.Unchecked {
		page.WriteString(style.Hanging("Not checked for ", terminal.Plain(gap)))
	}
	fmt.Fprintf(&page, "%s in %s.\n", english.Plural(len(report.Findings), "finding", ""), english.Plural(waivers, "waiver", ""))
	return page.String()
}

func rankingText(style terminal.Style, candidates []audit.Candidate) string {
	if len(candidates) == 0 {
		return ""
	}
	var rows [][]string
	for _, next := range candidates[:min(len(candidates), shownCandidates)] {
		hours, worth := fmt.Sprintf("%.1f", next.GPUHours), "no GPU"
		if !next.Measured {
			hours = "<=" + hours
		}
		if next.PerGPUHour != nil {
			worth = fmt.Sprintf("%.3f", *next.PerGPUHour)
		}
		rows = append(rows, plainCells(strconv.Itoa(next.Line), next.Bug, strings.Join(next.Platforms, ","),
			strconv.Itoa(next.Coverage), strconv.Itoa(next.Runs), hours, worth, next.Test))
	}
	title := style.Paint(terminal.Strong, "Rerun next") + ", by coverage restored per GPU-hour"
	if len(rows) < len(candidates) {
		title += fmt.Sprintf(" (%d of %d; --json has all)", len(rows), len(candidates))
	}
	return title + "\n" + style.Table([]string{"LINE", "BUG", "PLATFORM", "COVERAGE", "RUNS", "GPU-H", "PER GPU-H", "WAIVER"}, rows) + "\n"
}
