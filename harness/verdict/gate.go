package verdict

import (
	"slices"

	"github.com/unwaive/unwaive/harness/record"
)

func gate(evidence *Evidence, result *Result) record.Gate {
	if evidence.Gate == nil {
		return record.Gate{Status: record.GateUnchecked, Reason: "no baseline was looked up"}
	}
	return evidence.Gate(result.Plan, bestLookup(evidence.Lookups, result.Series), result.Passing())
}

// bestLookup merges a series' lookups, taking each client from the newest one
// that found its history, so that an outage cannot erase a regression.
func bestLookup(lookups []record.Lookup, series record.Series) *record.Baseline {
	var best *record.Baseline
	for _, lookup := range lookups {
		if !lookup.Series.Matches(series) {
			continue
		}
		merged := lookup.Baseline
		merged.Clients = slices.Clone(merged.Clients)
		for i, client := range merged.Clients {
			if len(client.Metrics) > 0 || best == nil {
				continue
			}
			earlier := slices.IndexFunc(best.Clients, func(c record.ClientBaseline) bool { return c.Key == client.Key && len(c.Metrics) > 0 })
			if earlier >= 0 {
				merged.Clients[i] = best.Clients[earlier]
			}
		}
		best = &merged
	}
	return best
}
