package soak_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/soak"
	"github.com/unwaive/unwaive/harness/verdict"
)

const metric = "d_token_throughput"

var key = record.HistoryKey{TestCaseName: "server-client"}

// benchmark gives ten daily passes that alternate between mean-spread and mean+spread.
func benchmark(mean, spread float64) *verdict.Evidence {
	evidence := daily("++++++++++")
	for i := range evidence.Runs {
		evidence.Runs[i].Plan = record.Plan{Kind: record.PerfCase, Clients: []record.Client{{NumPrompts: 8, History: &key, GatingMetrics: []string{metric}}}}
		evidence.Runs[i].Benchmarks = []record.Benchmark{{Metrics: map[string]float64{metric: mean + spread*float64(i%2*2-1)}}}
	}
	return evidence
}

func lookUp(evidence *verdict.Evidence, value float64, ago time.Duration, forSoak bool) {
	evidence.Lookups = append(evidence.Lookups, record.Lookup{ForSoak: forSoak, Baseline: record.Baseline{
		Fetched: now.Add(-ago),
		Clients: []record.ClientBaseline{{Key: key, Metrics: []record.MetricBaseline{{Name: metric, Value: value, PreMergeThreshold: .1, PostMergeThreshold: .05}}}},
	}})
}

func TestRiskDecidesAtOnePercent(t *testing.T) {
	// With ten runs, the mean must lie 2.959 sample deviations above the limit of 900.
	deviation := 10 * math.Sqrt(10.0/9)
	for distance, ready := range map[float64]bool{2.95: false, 2.97: true} {
		evidence := benchmark(900+distance*deviation, 10)
		lookUp(evidence, 1000, 0, true)
		if got := soak.Judge(policy, evidence, now); got.Ready != ready || got.Length != 10 || math.Abs(*got.Risk-.01) > 3e-4 {
			t.Errorf("at %g deviations: %q, risk %g", distance, got.Summary, *got.Risk)
		}
	}
}

func TestABenchmarkNeedsItsGate(t *testing.T) {
	evidence := benchmark(1000, 1)
	if got := soak.Judge(policy, evidence, now); got.Ready || !strings.Contains(got.Summary, "a passed gate (unchecked") {
		t.Errorf("with no baseline: %q", got.Summary)
	}
	lax := policy
	lax.RequireGate = false
	if got := soak.Judge(lax, evidence, now); !got.Ready {
		t.Errorf("with require_gate off: %q", got.Summary)
	}
	lookUp(evidence, 1000, 0, true)
	evidence.Runs = append(evidence.Runs, daily("          ?").Runs...)
	if got := soak.Judge(policy, evidence, now); !got.Ready || got.Unaccounted != 1 {
		t.Errorf("an unaccounted run spoils the gate: %q", got.Summary)
	}
	evidence.Runs[6].Benchmarks[0].Metrics[metric] = 899
	if got := soak.Judge(policy, evidence, now); got.Length != 3 || !strings.Contains(got.Break.Signature, "899, past the pre-merge limit of 900") {
		t.Errorf("one slow run: %q, broken by %+v", got.Summary, got.Break)
	}
}

func TestASlowCaseCannotBecomeItsOwnBaseline(t *testing.T) {
	for mean, want := range map[float64]string{800: "failing", 910: "steadier or better", 990: "ready"} {
		evidence := benchmark(mean, 5)
		rerun := evidence.Runs[0]
		rerun.Purpose, rerun.CI, rerun.Series, rerun.Started = record.Rerun, nil, record.Series{}, now.Add(-20*day)
		evidence.Runs = append([]record.Run{rerun}, evidence.Runs...)
		lookUp(evidence, 1000, 20*day, false)
		lookUp(evidence, mean, day, false)
		lookUp(evidence, mean, 0, true)
		if got := soak.Judge(policy, evidence, now); !strings.Contains(got.Summary, want) {
			t.Errorf("at %g: %q, want %s", mean, got.Summary, want)
		}
		evidence.Lookups[2].Clients[0].Metrics[0].Stored = true
		if got := soak.Judge(policy, evidence, now); !got.Ready {
			t.Errorf("at %g, with a baseline that the team stored: %q", mean, got.Summary)
		}
	}
}
