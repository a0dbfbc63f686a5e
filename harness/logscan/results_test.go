package logscan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/harness/record"
	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

const (
	heading     = "============ Serving Benchmark Result ============\n"
	closingRule = "==================================================\n"
)

func resultBlock(prefix string, total, successful int, throughput string) string {
	block := heading + fmt.Sprintf("%-40s %-10d\n%-40s %-10d\n%-40s %-10d\n%-40s %-10s\n%-40s 99999.00\n",
		"Total requests:", total, "Successful requests:", successful, "Failed requests:", total-successful,
		"Output token throughput (tok/s):", throughput, "Peak output token throughput (tok/s):") + closingRule
	var prefixed strings.Builder
	for line := range strings.Lines(block) {
		prefixed.WriteString(prefix + line)
	}
	return prefixed.String()
}

// figures spells a block as prompts/total/successful/failed/throughput, and what is unreadable.
func figures(blocks []record.Benchmark) []string {
	var all []string
	for _, b := range blocks {
		text, _ := json.Marshal([]*int{b.NumPrompts, b.Total, b.Successful, b.Failed})
		throughput, _ := json.Marshal(b.OutputThroughput)
		all = append(all, strings.TrimSpace(fmt.Sprintf("%s %s %s", text, throughput, strings.Join(b.Unreadable, ";"))))
	}
	return all
}

func TestResultBlocks(t *testing.T) {
	good := resultBlock("", 8, 8, "12.50")
	var interleaved string
	first, second := strings.SplitAfter(resultBlock("0: ", 8, 8, "1"), "\n"), strings.SplitAfter(resultBlock("1: ", 4, 4, "2"), "\n")
	for i := range first {
		interleaved += first[i] + "2: a server's line\n" + second[i]
	}
	for name, test := range map[string]struct {
		log, cause string
		want       []string
	}{
		"whole":            {"Namespace(model='m', num_prompts=8)\n" + good, "none", []string{"[8,8,8,0] 12.5"}},
		"count not reused": {"Namespace(num_prompts=8)\n" + good + good, "none", []string{"[8,8,8,0] 12.5", "[null,8,8,0] 12.5"}},
		"fewer than sent":  {"Namespace(num_prompts=9)\n" + good, "accounting", []string{"[9,8,8,0] 12.5"}},
		"second is short":  {good + resultBlock("", 8, 5, "3"), "accounting", []string{"[null,8,8,0] 12.5", "[null,8,5,3] 3"}},
		"nan":              {resultBlock("", 8, 8, "nan"), "accounting", []string{"[null,8,8,0] null Output token throughput (tok/s)"}},
		"infinite":         {resultBlock("", 8, 8, "inf"), "accounting", []string{"[null,8,8,0] null Output token throughput (tok/s)"}},
		"zero":             {resultBlock("", 8, 8, "0.00"), "accounting", []string{"[null,8,8,0] 0"}},
		"thousands":        {resultBlock("", 8, 8, "1,204.5"), "none", []string{"[null,8,8,0] 1204.5"}},
		"decimal comma":    {resultBlock("", 8, 8, "12,5"), "accounting", []string{"[null,8,8,0] null Output token throughput (tok/s)"}},
		"no throughput":    {heading + "Successful requests: 8\n" + closingRule, "accounting", []string{"[null,null,8,null] null"}},
		"negative count":   {heading + "Successful requests: -1\n", "accounting", []string{"[null,null,null,null] null Successful requests"}},
		"heading only":     {heading, "none", []string{"[null,null,null,null] null"}},
		"banner only":      {heading + "Successful requests: 8\n=====!FAILED REQUESTS!=====\n", "accounting", []string{"[null,null,8,null] null =!FAILED REQUESTS!="}},
		"later failures":   {heading + "Failed requests: 0\nTotal failed requests: 2\n", "accounting", []string{"[null,null,null,2] null"}},
		"after the end":    {heading + "Successful requests: 8\nRequest throughput (req/s): 1\n" + closingRule + "Output token throughput (tok/s): 5\n", "accounting", []string{"[null,null,8,null] null"}},
		"heading lost":     {strings.TrimPrefix(resultBlock("", 8, 5, "3"), heading), "accounting", []string{"[null,8,5,3] 3"}},
		"stray label":      {"Total requests: 100\n" + good + "Total requests: 100\n", "none", []string{"[null,8,8,0] 12.5"}},
		"unknown prefix":   {resultBlock("client #2 says ", 8, 8, "7"), "none", []string{"[null,8,8,0] 7"}},
		"quoted by pytest": {resultBlock("E       ", 8, 8, "7"), "none", []string{"[null,8,8,0] 7"}},
		"after a bar":      {"100%|██| 8/8 [00:01<00:00]" + good, "none", []string{"[null,8,8,0] 12.5"}},
		"two ranks":        {interleaved, "none", []string{"[null,8,8,0] 1", "[null,4,4,0] 2"}},
		"Windows":          {strings.ReplaceAll(good, "\n", "\r\n"), "none", []string{"[null,8,8,0] 12.5"}},
		"in source code":   {`print("===== Serving Benchmark Result =====")` + "\n", "none", nil},
	} {
		report := builtIn().ScanText("log", test.log)
		if cause, _ := causeAndLine(report); cause != test.cause || !slices.Equal(figures(report.Benchmarks), test.want) {
			t.Errorf("%s: %s %q, want %s %q", name, cause, figures(report.Benchmarks), test.cause, test.want)
		}
	}
}

func TestMetricsHaveUpstreamsNames(t *testing.T) {
	report := builtIn().ScanText("log", heading+`Total Token throughput (tok/s): 90.00
Mean Avg Decoded Tokens per Iter: 2.40
Median Avg Decoded Tokens per Iter: 2.00
Mean TTFT (ms): 11.00
Mean TTFT (ms): 12.00
P99 E2E Latency (ms): 70.00
Median ITL (ms): nan
`+closingRule+"Average Per Iter Device Step Time (ms): 20.41\nMean TPOT (ms): 1\n")
	want := map[string]float64{
		"d_total_token_throughput": 90, "d_al": 2.4, "d_mean_ttft": 11, "d_p99_e2el": 70,
		"d_mean_gen_worker_per_iter_device_step_time": 20.41,
	}
	if diff := cmp.Diff(want, report.Benchmarks[0].Metrics); diff != "" {
		t.Error(diff)
	}
}

func TestBlocksPastTheLimitCannotHideAFailure(t *testing.T) {
	report := builtIn().ScanText("log", strings.Repeat(resultBlock("", 8, 8, "1"), maxBlocks+1)+resultBlock("", 8, 2, "1"))
	if cause, _ := causeAndLine(report); cause != "accounting" || len(report.Benchmarks) != maxBlocks || report.Benchmarks[maxBlocks-1].Unreadable == nil {
		t.Errorf("%s with %d blocks", cause, len(report.Benchmarks))
	}
}

func TestBlocksReadBackAsPrinted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix := rapid.SampledFrom([]string{"", "3: ", "2026/03/24 10:08:41 ", "\x1b[0m", "bench-1  | "}).Draw(t, "prefix")
		var log string
		var want []string
		short := false
		for range rapid.IntRange(1, 4).Draw(t, "blocks") {
			total := rapid.IntRange(1, 50000).Draw(t, "total")
			successful, throughput := total-rapid.IntRange(0, 1).Draw(t, "lost"), rapid.IntRange(1, 1e6).Draw(t, "throughput")
			log += strings.Repeat(filler, rapid.IntRange(0, 6000).Draw(t, "gap")) + resultBlock(prefix, total, successful, fmt.Sprint(throughput, ".00"))
			want, short = append(want, fmt.Sprintf("[null,%d,%d,%d] %d", total, successful, total-successful, throughput)), short || successful < total
		}
		if report := builtIn().ScanText("log", log); !slices.Equal(figures(report.Benchmarks), want) || (report.Cause != nil) != short {
			t.Fatalf("%q and cause %v, want %q", figures(report.Benchmarks), report.Cause, want)
		}
	})
}

func TestNotices(t *testing.T) {
	for log, want := range map[string]string{
		"===== 1 skipped, 2 warnings in 0.10s =====":       "not run",
		"0: 1 xfailed in 0.10s":                            "not run",
		"===== 12 deselected in 61.00s (0:01:01) =====":    "not run",
		"===== no tests ran in 0.01s =====":                "not run",
		"1 skipped in 0.1s\n===== 1 passed in 9s =====":    "not run",
		"===== 3 tests collected in 0.01s =====":           "not run",
		"sx       [100%]":                                  "not run",
		"s.       [100%]":                                  "",
		"===== 1 passed, 1 skipped in 0.10s =====":         "",
		"===== 1 failed, 1 skipped in 0.10s =====":         "",
		"Dataset file not found in /a/x.json and x.json":   "changed",
		`    print_info(f"Dataset file not found in {a}")`: "",
	} {
		got, report := "", builtIn().ScanText("log", log)
		if report.NotRun != nil {
			got = "not run"
		}
		if report.WorkloadChanged != nil {
			got += "changed"
		}
		if got != want {
			t.Errorf("%q: %q, want %q", log, got, want)
		}
	}
}
