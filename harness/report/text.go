package report

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/terminal"
	"github.com/unwaive/unwaive/harness/verdict"
)

// Text writes a report for a terminal or a CI log. With verbose, it lists
// each run and the gate's arithmetic.
func Text(out io.Writer, style terminal.Style, document *Document, verbose bool) error {
	page := &textPage{style: style}
	var counts []string
	for _, kind := range verdictOrder {
		count := 0
		for i := range document.Cases {
			if result := &document.Cases[i]; result.Verdict == kind {
				count++
				page.writeCase(result, verbose)
			}
		}
		if count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, kind))
		}
	}
	if len(document.Refused) > 0 {
		counts = append(counts, fmt.Sprintf("%d not run here", len(document.Refused)))
	}
	page.WriteString(style.Hanging("", strings.Join(counts, ", ")))
	_, err := io.WriteString(out, page.String())
	return err
}

type textPage struct {
	strings.Builder
	style terminal.Style
}

func (p *textPage) field(label, words string) {
	p.WriteString(p.style.Hanging("  "+p.style.Paint(terminal.Quiet, fmt.Sprintf("%-8s", label)), terminal.Plain(words)))
}

func verdictTone(kind verdict.Verdict) terminal.Tone {
	switch kind {
	case verdict.Recovered:
		return terminal.Good
	case verdict.Inconclusive:
		return terminal.Caution
	default:
		return terminal.Bad
	}
}

func (p *textPage) writeCase(result *verdict.Result, verbose bool) {
	title := string(result.Verdict)
	if result.Passes+result.Failures > 0 && !result.Verified {
		title += " (unverified)"
	}
	fmt.Fprintf(p, "%s  %s  %s\n", p.style.Paint(verdictTone(result.Verdict), title),
		terminal.Plain(result.Platform), p.style.Paint(terminal.Strong, terminal.Plain(result.ID)))
	p.field("why", result.Reason)
	p.field("runs", describeCounts(result))
	if result.Passes > 0 {
		p.field("gate", string(result.Gate)+": "+result.GateDetail.Reason)
	}
	for _, group := range result.Signatures {
		p.writeGroup(result, group)
	}
	if result.Streak != nil {
		p.field("soak", result.Streak.Summary)
	}
	p.writeCautions(result)
	p.field("next", result.Next)
	if verbose {
		p.writeDetail(result)
	}
	p.WriteByte('\n')
}

func describeCounts(result *verdict.Result) string {
	counts := fmt.Sprintf("%d passed, %d failed", result.Passes, result.Failures)
	if result.Void > 0 {
		counts += fmt.Sprintf(", %d void", result.Void)
	}
	if result.Commit != "" {
		counts += " on " + ShortCommit(result.Commit)
	}
	return fmt.Sprintf("%s; failure rate at most %.1f%% (95%% bound)", counts, 100*result.FailureRateUpper)
}

// ShortCommit abbreviates a full hash.
func ShortCommit(commit string) string {
	if len(commit) >= 40 {
		return commit[:10]
	}
	return commit
}

func (p *textPage) writeGroup(result *verdict.Result, group verdict.Group) {
	p.field("failed", fmt.Sprintf("%d× %s: %s", len(group.RunIDs), group.Outcome, group.Signature))
	for i := range result.Runs {
		run := &result.Runs[i]
		if run.RunID != group.RunIDs[0] {
			continue
		}
		if run.OOM != nil && run.OOM.Summary != run.Signature {
			p.field("", run.OOM.Summary)
		}
		if len(run.Evidence) > 0 && run.Evidence[0].Text != run.Signature && (run.Outcome == record.Accounting || run.Evidence[0].Line == 0) {
			p.field("", run.Evidence[0].Text)
		}
		if place := evidencePlace(run); place != "" {
			p.field("", place)
		}
	}
}

// evidencePlace is the file and line to open first.
func evidencePlace(run *verdict.Run) string {
	for _, evidence := range run.Evidence {
		if evidence.Line > 0 && run.Dir != "" && filepath.IsLocal(evidence.File) {
			return fmt.Sprintf("%s:%d", nearby(filepath.Join(run.Dir, evidence.File)), evidence.Line)
		}
	}
	return nearby(run.LogPath)
}

// nearby shortens a path that lies under the working directory.
func nearby(path string) string {
	if here, err := filepath.Abs("."); err == nil {
		if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
			return relative
		}
	}
	return path
}

func (p *textPage) writeCautions(result *verdict.Result) {
	for _, void := range groupVoids(result) {
		p.field("void", void)
	}
	for _, damage := range result.Damage {
		p.field("damaged", nearby(damage.File)+": "+damage.Problem)
	}
	for _, open := range result.Open {
		p.field("open", fmt.Sprintf("%s since %s on %s", open.RunID, open.Started.UTC().Format(minuteUTC), open.Owner.Host))
	}
	for _, warning := range Warnings(result) {
		p.field("warning", warning)
	}
	if len(result.Unverified) > 0 {
		p.field("differs", "from CI: "+strings.Join(result.Unverified, "; "))
	}
}

const minuteUTC = "2006-01-02 15:04Z"
