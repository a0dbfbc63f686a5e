package outcome

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/unwaive/unwaive/harness/record"
)

// account holds a run's result blocks against its clients. It returns each
// client's block in order, or what does not add up beside the blocks found.
func account(plan record.Plan, blocks []record.Benchmark) ([]record.Benchmark, *record.Finding) {
	short := firstShortBlock(plan, blocks)
	blocks = withoutEchoes(blocks)
	if short != nil {
		return blocks, short
	}
	if len(plan.Clients) == 0 {
		// A benchmark whose config is unknown still has to show that it ran.
		if len(blocks) == 0 && plan.Kind == record.PerfCase && plan.Config == "" {
			return nil, missingBlock("no result block in any log")
		}
		return blocks, nil
	}
	matched, finding := matchClients(plan.Clients, blocks)
	if finding != nil {
		return blocks, finding
	}
	return matched, nil
}

// clientLog matches the logs that upstream numbers by server and client.
var clientLog = regexp.MustCompile(`\.\d+\.\d+\.log$`)

// withoutEchoes drops a block when another log holds the same figures. Equal
// blocks in two clients' own logs are separate results, and so are those within
// one log, as many as every log that has them can show.
func withoutEchoes(blocks []record.Benchmark) []record.Benchmark {
	type result struct{ file, figures string }
	var kept []record.Benchmark
	keptCount, perFile, ownLogs := map[string]int{}, map[result]int{}, map[result]bool{}
	for _, block := range blocks {
		key := figures(block)
		perFile[result{block.File, key}]++
		if own := (result{path.Base(block.File), key}); clientLog.MatchString(block.File) && !ownLogs[own] {
			ownLogs[own] = true
			keptCount[key]++
			kept = append(kept, block)
		}
	}
	fewest := map[string]int{}
	for in, count := range perFile {
		fewest[in.figures] = min(count, cmp.Or(fewest[in.figures], count))
	}
	for _, block := range blocks {
		if key := figures(block); !clientLog.MatchString(block.File) && keptCount[key] < fewest[key] {
			keptCount[key]++
			kept = append(kept, block)
		}
	}
	return kept
}

// figures leaves out the latencies, which an echo of a log's tail may lack.
func figures(block record.Benchmark) string {
	return strings.Join([]string{
		shown(block.Total), shown(block.Successful), shown(block.Failed),
		shown(block.OutputThroughput), shown(block.TotalThroughput),
	}, " ")
}

func shown[T int | float64](figure *T) string {
	if figure == nil {
		return "none"
	}
	return fmt.Sprint(*figure)
}

// firstShortBlock finds a block that is wrong, whichever client printed it.
func firstShortBlock(plan record.Plan, blocks []record.Benchmark) *record.Finding {
	for _, block := range blocks {
		if signature, detail := shortfall(plan.Clients, block); signature != "" {
			return accounting(signature, block, detail)
		}
	}
	return nil
}

const (
	requestsFailed  = "requests failed"
	requestsMissing = "successful requests differ from num_prompts"
	noThroughput    = "throughput is zero, missing or not a number"
)

func shortfall(clients []record.Client, block record.Benchmark) (signature, detail string) {
	expected := func(client record.Client) bool { return fits(client, block) }
	switch {
	case block.Failed != nil && *block.Failed != 0:
		return requestsFailed, fmt.Sprintf("%d requests failed, and %s succeeded", *block.Failed, shown(block.Successful))
	case block.Successful == nil || *block.Successful <= 0:
		return requestsMissing, "the result block shows no successful request"
	case block.Total != nil && *block.Total != *block.Successful:
		return requestsMissing, fmt.Sprintf("%d of %d requests succeeded", *block.Successful, *block.Total)
	case block.NumPrompts != nil && *block.NumPrompts != *block.Successful && !timed(clients):
		return requestsMissing, fmt.Sprintf("%d requests succeeded, and the client was given num_prompts=%d", *block.Successful, *block.NumPrompts)
	case len(clients) > 0 && !slices.ContainsFunc(clients, expected):
		return requestsMissing, fmt.Sprintf("%d requests succeeded, where %s were expected", *block.Successful, expectedCounts(clients))
	case len(block.Unreadable) > 0:
		return noThroughput, "not a finite number: " + strings.Join(block.Unreadable, ", ")
	case block.OutputThroughput == nil && block.TotalThroughput == nil:
		return noThroughput, "the result block has no throughput"
	case !positive(block.OutputThroughput) || !positive(block.TotalThroughput):
		return noThroughput, fmt.Sprintf("output throughput is %s, and total throughput %s", shown(block.OutputThroughput), shown(block.TotalThroughput))
	default:
		return "", ""
	}
}

func positive(figure *float64) bool { return figure == nil || *figure > 0 }

// timed reports a client that runs for a fixed time, whose num_prompts means nothing.
func timed(clients []record.Client) bool {
	return slices.ContainsFunc(clients, func(c record.Client) bool { return c.NumPrompts == 0 })
}

func fits(client record.Client, block record.Benchmark) bool {
	return client.NumPrompts == 0 || client.NumPrompts == *block.Successful
}

func expectedCounts(clients []record.Client) string {
	var counts []string
	for _, client := range clients {
		if count := fmt.Sprint(client.NumPrompts); !slices.Contains(counts, count) {
			counts = append(counts, count)
		}
	}
	return strings.Join(counts, " or ")
}

// matchClients gives each client a block of its own: the one in its log when
// the clients have logs, and otherwise the first with its number of requests.
func matchClients(clients []record.Client, blocks []record.Benchmark) ([]record.Benchmark, *record.Finding) {
	inLog := func(client record.Client, block record.Benchmark) bool {
		return client.Log != "" && path.Base(block.File) == client.Log
	}
	byLog := slices.ContainsFunc(clients, func(client record.Client) bool {
		return slices.ContainsFunc(blocks, func(block record.Benchmark) bool { return inLog(client, block) })
	})
	matched := make([]record.Benchmark, len(clients))
	free := slices.Clone(blocks)
	// Timed clients fit any block, so they choose last.
	for _, timedTurn := range []bool{false, true} {
		for i, client := range clients {
			if (client.NumPrompts == 0) != timedTurn {
				continue
			}
			found := slices.IndexFunc(free, func(block record.Benchmark) bool {
				return fits(client, block) && (!byLog || inLog(client, block))
			})
			if found < 0 {
				return nil, missingBlock(fmt.Sprintf("client %d of %d has no result block of its own with %d requests (blocks found: %d)",
					i+1, len(clients), client.NumPrompts, len(blocks)))
			}
			matched[i] = free[found]
			free = slices.Delete(free, found, found+1)
		}
	}
	return matched, nil
}

func accounting(signature string, block record.Benchmark, detail string) *record.Finding {
	return &record.Finding{
		Outcome: record.Accounting, Signature: signature,
		Evidence: []record.Evidence{{File: block.File, Line: block.Line, Text: detail}},
	}
}

func missingBlock(detail string) *record.Finding {
	return accounting("an expected result block is missing", record.Benchmark{}, detail)
}
