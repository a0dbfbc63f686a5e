package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/terminal"
	"github.com/unwaive/unwaive/harness/verdict"
)

func (p *textPage) writeDetail(result *verdict.Result) {
	if result.Image != "" {
		p.field("image", result.Image)
	}
	if result.Driver != "" {
		p.field("driver", result.Driver)
	}
	var metrics [][]string
	for _, metric := range result.GateDetail.Metrics {
		metrics = append(metrics, []string{
			metric.Name, fmt.Sprintf("%.6g", metric.Median), fmt.Sprintf("%.6g", metric.Baseline), fmt.Sprintf("%.6g", metric.PreMergeLimit),
			fmt.Sprintf("%+.1f%%", 100*metric.Margin), fmt.Sprintf("%d of %d", metric.Tripped, len(metric.Values)), metric.Client,
		})
	}
	p.table([]string{"METRIC", "MEDIAN", "BASELINE", "LIMIT", "MARGIN", "RUNS TRIPPED", "CLIENT"}, metrics)

	var runs, history [][]string
	for i := range result.Runs {
		run := &result.Runs[i]
		runs = append(runs, []string{
			run.RunID, run.Batch, describeOutcome(run), run.Ended.Sub(run.Started).Round(100 * time.Millisecond).String(),
			describeRequests(run.Benchmarks), describeMemory(run.Nodes), nearby(run.LogPath),
		})
	}
	p.table([]string{"RUN", "BATCH", "OUTCOME", "TOOK", "REQUESTS", "HOST MEMORY", "LOG"}, runs)
	for i := range result.History {
		run := &result.History[i]
		history = append(history, []string{
			run.RunID, run.Started.UTC().Format(minuteUTC), string(run.Purpose), cmp.Or(ShortCommit(run.Commit), "-"), describeOutcome(run), run.Signature,
		})
	}
	p.table([]string{"OTHER RUN", "STARTED", "PURPOSE", "COMMIT", "OUTCOME", "SIGNATURE"}, history)
}

func (p *textPage) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	for _, row := range rows {
		for i := range row {
			row[i] = terminal.Plain(row[i])
		}
	}
	p.WriteByte('\n')
	for line := range strings.Lines(p.style.Table(header, rows)) {
		p.WriteString("  " + line)
	}
}

func describeOutcome(run *verdict.Run) string {
	if run.VoidReason != "" {
		return string(run.Outcome) + " (void)"
	}
	return string(run.Outcome)
}

func describeRequests(blocks []record.Benchmark) string {
	var parts []string
	for _, block := range blocks {
		part := "?"
		if block.Successful != nil {
			part = fmt.Sprint(*block.Successful)
		}
		if total := cmp.Or(block.Total, block.NumPrompts); total != nil {
			part += fmt.Sprintf("/%d", *total)
		}
		parts = append(parts, part)
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

// describeMemory gives the peak and headroom of the node that came closest to its limit.
func describeMemory(nodes []record.Node) string {
	described, least := "-", 2.0
	for _, node := range nodes {
		switch host := node.Host; {
		case host.Peak != nil && host.Headroom != nil && *host.Headroom < least:
			described, least = fmt.Sprintf("%s, %.0f%% free", humanize.IBytes(*host.Peak), 100**host.Headroom), *host.Headroom
		case host.Peak != nil && described == "-":
			described = humanize.IBytes(*host.Peak)
		}
	}
	return described
}
