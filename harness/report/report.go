// Package report renders verdicts. Every format draws on one Document.
package report

import (
	"slices"

	"github.com/unwaive/unwaive/harness/target"
	"github.com/unwaive/unwaive/harness/verdict"
)

// Document is a report's content, and its JSON form.
type Document struct {
	Cases []verdict.Result `json:"cases"`
	// Batch and Refused are set in the report that ends a batch.
	Batch   string           `json:"batch,omitempty"`
	Refused []target.Refusal `json:"refused,omitempty"`
}

// AllRecovered reports whether the answer is a good one.
func (d *Document) AllRecovered() bool {
	return len(d.Cases) > 0 && !slices.ContainsFunc(d.Cases, func(r verdict.Result) bool { return r.Verdict != verdict.Recovered })
}

// verdictOrder puts first what a reader can act on.
var verdictOrder = []verdict.Verdict{
	verdict.Recovered, verdict.Regressed, verdict.Intermittent, verdict.HostOOM, verdict.Failing, verdict.Inconclusive,
}
