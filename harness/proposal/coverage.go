package proposal

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/unwaive/unwaive/harness/markdown"
	"github.com/unwaive/unwaive/harness/pullrequest"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/verdict"
)

// maxRunsShown keeps one case with hundreds of runs from crowding out the rest.
const maxRunsShown = 20

// evidence returns the sections that show where and how the cases ran.
func (p *Proposal) evidence() []pullrequest.Section {
	runs := pullrequest.Section{
		Heading: "Runs", Header: []string{"Case", "GPU", "Where", "Runs: job or id, requests"}, Rank: rankRuns,
		Text: "`unwaive report PATTERN` shows each run's log and memory.",
	}
	gates := pullrequest.Section{
		Heading: "Performance gate", Header: []string{"Case", "GPU", "Metric", "Median", "Baseline", "Pre-merge limit", "Margin"}, Rank: rankDetail,
	}
	var cautions remarks
	for _, unwaived := range p.Unwaived {
		result, id, gpu := unwaived.Result, markdown.CodeCell(brief(unwaived.ID)), markdown.Text(unwaived.Platform)
		runs.Rows = append(runs.Rows, markdown.Row(id, gpu, describeHosts(result), describeRuns(result)))
		for _, metric := range result.GateDetail.Metrics {
			gates.Rows = append(gates.Rows, markdown.Row(id, gpu, markdown.CodeCell(metric.Name),
				fmt.Sprintf("%.6g", metric.Median), fmt.Sprintf("%.6g", metric.Baseline), fmt.Sprintf("%.6g", metric.PreMergeLimit), fmt.Sprintf("%+.1f%%", 100*metric.Margin)))
		}
		name := brief(unwaived.ID) + " on " + unwaived.Platform
		for _, warning := range slices.Concat(result.Warnings, result.GateDetail.Warnings) {
			cautions.add(name, "%s", warning)
		}
		earlier := slices.DeleteFunc(slices.Clone(result.History), func(run verdict.Run) bool {
			return !run.Outcome.Failure() || run.VoidReason != "" || run.Purpose == record.Control
		})
		if len(earlier) > 0 {
			cautions.add(name, "%s failed before this series, the last with: %s", english.Plural(len(earlier), "run", ""), earlier[len(earlier)-1].Signature)
		}
	}
	return []pullrequest.Section{runs, gates, listOf("Warnings", cautions.lines(len(p.Unwaived)), rankDetail)}
}

// brief leaves out the folders, which the tables above have given.
func brief(id string) string {
	file, rest, found := strings.Cut(id, "::")
	if !found || strings.Contains(file, " ") {
		return id
	}
	return path.Base(file) + "::" + rest
}

func describeHosts(result *verdict.Result) string {
	var clusters, nodes []string
	for _, run := range result.Passing() {
		clusters = append(clusters, run.Cluster)
		for _, node := range run.Nodes {
			nodes = append(nodes, node.Name)
		}
	}
	distinct := func(names []string) []string {
		return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
	}
	if nodes = distinct(nodes); len(nodes) > 4 {
		nodes = append(nodes[:3], fmt.Sprintf("%d more", len(nodes)-3))
	}
	var parts []string
	for _, fact := range [][2]string{
		{"cluster", strings.Join(distinct(clusters), ", ")}, {"nodes", strings.Join(nodes, ", ")}, {"driver", result.Driver}, {"image", result.Image},
	} {
		if fact[1] != "" {
			parts = append(parts, fact[0]+" "+markdown.Text(fact[1]))
		}
	}
	return cmp.Or(strings.Join(parts, "<br>"), "not recorded")
}

func describeRuns(result *verdict.Result) string {
	var lines []string
	for i := range result.Runs {
		run := &result.Runs[i]
		if run.Counted && i >= maxRunsShown {
			continue
		}
		text := markdown.CodeCell(run.RunID)
		if strings.Contains(run.Job, "://") {
			text = markdown.Link(run.RunID, run.Job)
		} else if run.Job != "" {
			text = "job " + markdown.Text(run.Job)
		}
		if !run.Counted {
			text += " **void**: " + markdown.Text(run.VoidReason)
		}
		for _, block := range run.Benchmarks {
			if total := cmp.Or(block.Total, block.NumPrompts); run.Counted && block.Successful != nil {
				text += fmt.Sprintf(" %d/%d", *block.Successful, *cmp.Or(total, block.Successful))
			}
		}
		lines = append(lines, text)
	}
	if more := len(result.Runs) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("%d more passes", more))
	}
	return strings.Join(lines, "<br>")
}
