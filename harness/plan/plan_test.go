package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv"
)

const (
	listedPerf = "p.py::e[aggr_upload-tiny-listed]"
	sparePerf  = "p.py::e[aggr_upload-tiny-spare]"
)

const lists = `
-- agg/tiny.yaml --
metadata: {supported_gpus: [H200, b300, Z1]}
hardware: {gpus_per_node: 4}
server_configs:
- {name: listed, tensor_parallel_size: 8, client_configs: [{name: c, concurrency: 4, iterations: 3}]}
- {name: spare, client_configs: [{concurrency: 7}]}
-- db/l0_b200.yml --
l0_b200:
- condition: {ranges: {system_gpu_count: {gte: 1}}, wildcards: {gpu: '*b200*'}, terms: {stage: pre_merge}}
  tests:
  - a.py::t[1] TIMEOUT (90)
  - a.py::t[2] TIMEOUT (90)
  - unittest/f.py
  - unittest/d --ignore=unittest/d/own.py
  - unittest/k -k "not slow"
  - unittest/m.py unittest/n.py::test_x
- condition: {ranges: {system_gpu_count: {gte: 4}}, wildcards: {gpu: '*b200*'}, terms: {stage: post_merge}}
  tests:
  - a.py::t[2]
  - unittest/f.py -m "gpu4" TIMEOUT (20)
-- db/l0_gb300.yml --
l0_gb300:
- condition: {ranges: {system_gpu_count: {gte: 8}}, wildcards: {gpu: '*gb300*'}, terms: {stage: post_merge}}
  tests:
  - a.py::t[1] TIMEOUT (120)
  - ` + listedPerf + ` TIMEOUT (30)
-- db/l0_other.yml --
l0_other:
- condition: {wildcards: {gpu: '*z1*'}}
  tests: [z.py::t]
- condition: {ranges: {system_gpu_count: {lte: 0}}}
  tests: [z.py::t]
`

func open(t *testing.T, waives, settings string) *Checkout {
	t.Helper()
	root := testenv.Tree(t, lists+"-- waives.txt --\n"+waives+"\n-- unwaive.yaml --\n"+
		"repo: .\nupstream: {waives: waives.txt, test_db: db, aggregated_configs: agg, perf_test: 'p.py::e'}\n"+settings)
	config, err := configs.Load(filepath.Join(root, "unwaive.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	checkout, err := Open(config, "")
	if err != nil {
		t.Fatal(err)
	}
	return checkout
}

// describe gives id@platform, GPUs/nodes, then whatever else is set.
func describe(entry Entry) string {
	plan := entry.Plan
	text := fmt.Sprintf("%s@%s %d/%d", entry.ID, entry.Platform, plan.GPUs, plan.Nodes)
	for _, part := range []struct {
		set  bool
		text string
	}{{plan.PreMerge, "pre"}, {plan.PostMerge, "post"}, {plan.CITimeoutMinutes > 0, fmt.Sprintf("%dm", plan.CITimeoutMinutes)}, {entry.Problem != "", "problem"}} {
		if part.set {
			text += " " + part.text
		}
	}
	for _, client := range plan.Clients {
		text += fmt.Sprintf(" n=%d", client.NumPrompts)
	}
	return text
}

func waived(t *testing.T, checkout *Checkout) (described []string, remarks string) {
	t.Helper()
	entries, err := checkout.Waived(Filter{})
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		described = append(described, describe(entry))
		remarks += entry.Problem + strings.Join(entry.Warnings, "\n")
	}
	return described, remarks
}

func TestWhatALineCovers(t *testing.T) {
	for _, c := range []struct {
		name, line, remark string
		want               []string
	}{
		{"every platform that lists it", "a.py::t[1]", "", []string{"a.py::t[1]@B200 1/1 pre 90m", "a.py::t[1]@GB300 8/2 post 120m"}},
		{"a scope narrows", "full:DGX_B200/a.py::t[1]", "", []string{"a.py::t[1]@B200 1/1 pre 90m"}},
		{"sm scope takes listed platforms", "full:sm103/a.py::t[1]", "", []string{"a.py::t[1]@GB300 8/2 post 120m"}},
		{"most GPUs and least time", "a.py::t[2]", "", []string{"a.py::t[2]@B200 4/1 pre post"}},
		{"scope outside the test-db", "full:H20/a.py::t[2]", "runs it on B200, not on H20", []string{"a.py::t[2]@H20 0/1"}},
		{"unknown scope", "full:Q7/q.py::t", "no platform has the scope Q7", []string{"q.py::t@ 0/1 problem"}},
		{"nothing says where", "q.py::t", "no test-db list has it", []string{"q.py::t@ 0/1"}},
		{"unknown machine stays visible", "z.py::t", "*z1*, which fits no platform", []string{"z.py::t@cpu 0/1 pre post", "z.py::t@ 1/1 pre post problem"}},
		{"unparametrised", "full:B200/a.py::t", "only in full", []string{"a.py::t[1]@B200 1/1 pre 90m", "a.py::t[2]@B200 4/1 pre post"}},
		{"test-db beats supported_gpus", listedPerf, "", []string{listedPerf + "@GB300 8/2 post 30m n=12"}},
		{"the other spelling", "p.py::e[aggr-tiny-listed]", "differs from the waiver's by _upload", []string{"p.py::e[aggr-tiny-listed]@GB300 8/2 post 30m n=12"}},
		{"supported_gpus as fallback", sparePerf, "supported_gpus", []string{sparePerf + "@H200 4/1 n=7", sparePerf + "@B300 4/1 n=7"}},
		{"missing config", "p.py::e[aggr-none-s]", "does not exist", []string{"p.py::e[aggr-none-s]@ 0/1 problem"}},
		{"file with a part on more GPUs", "unittest/f.py", "", []string{"unittest/f.py@B200 1/1 pre", `unittest/f.py -m "gpu4"@B200 4/1 post 20m`}},
		{"inside a listed folder", "unittest/d/x.py::t[a b]", "", []string{"unittest/d/x.py::t[a b]@B200 1/1 pre"}},
		{"ignored by the folder", "unittest/d/own.py::t", "no test-db list", []string{"unittest/d/own.py::t@ 0/1"}},
		{"left out by -k", "unittest/k/x.py::test_slow", "no test-db list", []string{"unittest/k/x.py::test_slow@ 0/1"}},
		{"perhaps left out by -k", "unittest/k/x.py::test_a", "-k or -m", []string{"unittest/k/x.py::test_a@B200 1/1 pre"}},
		{"one path of several", "unittest/n.py", "", []string{"unittest/n.py::test_x@B200 1/1 pre"}},
		{"exact text", `unittest/k -k "not slow"`, "", []string{`unittest/k -k "not slow"@B200 1/1 pre`}},
		{"the wrapper's own id", "test_unittests.py::test_unittests_v2[unittest/m.py unittest/n.py::test_x]", "", []string{"unittest/m.py unittest/n.py::test_x@B200 1/1 pre"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, remarks := waived(t, open(t, c.line+" SKIP", ""))
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
			if !strings.Contains(remarks, c.remark) || (c.remark == "" && remarks != "") {
				t.Errorf("got the remarks %q, want %q", remarks, c.remark)
			}
		})
	}
}

func TestACaseKnowsAllItsWaivers(t *testing.T) {
	checkout := open(t, "unittest/d/x.py SKIP\nfull:B200/unittest/d/x.py::t SKIP\nfull:H100/unittest/d/x.py::t SKIP\nunittest/d/x.py::t[1] SKIP\nunittest/d/x.py::t SKIP", "")
	var lines []int
	for _, line := range checkout.Resolve("unittest/d/x.py::t", "B200").Plan.Waivers {
		lines = append(lines, line.Line)
	}
	if !slices.Equal(lines, []int{1, 2, 5}) {
		t.Errorf("got the lines %v", lines)
	}
	if got, _ := waived(t, checkout); len(got) != 4 {
		t.Errorf("two lines for one case must give one entry: %q", got)
	}
}

func TestResolve(t *testing.T) {
	checkout := open(t, "", "")
	entry := checkout.Resolve("p.py::e[aggr-tiny-listed]", "")
	want := &record.HistoryKey{TestCaseName: "listed-c", GPUType: "gb300", Runtime: "multi_node_aggr_server"}
	if describe(entry) != "p.py::e[aggr-tiny-listed]@GB300 8/2 post 30m n=12" || !cmp.Equal(entry.Plan.Clients[0].History, want) || entry.GPUHours != 4 {
		t.Errorf("an id without _upload must find its listing: %+v", entry)
	}
	if got := checkout.Resolve(listedPerf, "H100").Plan.Clients[0].History.GPUType; got != "unsupported" {
		t.Errorf("upstream files H100 as unsupported, got %q", got)
	}
	if got := checkout.Platforms("a.py::t[1]"); !slices.Equal(got, []string{"B200", "GB300"}) {
		t.Errorf("got %v", got)
	}
}

func TestWithoutACheckout(t *testing.T) {
	config := configs.Default()
	config.Repo = configs.Path(filepath.Join(t.TempDir(), "absent"))
	checkout, err := Open(config, "")
	if err != nil {
		t.Fatal(err)
	}
	if entry := checkout.Resolve("my case", "cpu"); describe(entry) != "my case@cpu 0/1" || len(entry.Warnings) > 0 {
		t.Errorf("got %+v", entry)
	}
	if _, err := checkout.Waived(Filter{}); err == nil || !strings.Contains(err.Error(), "--repo") {
		t.Errorf("got %v", err)
	}
	if _, err := Open(config, "absent.txt"); err == nil {
		t.Error("a waives file that was named must exist")
	}
}

func TestFilters(t *testing.T) {
	checkout := open(t, "a.py::t[1] SKIP (https://nvbugs/1)\nfull:DGX_B200/a.py::t[2] SKIP (https://nvbugs/2)\nq.py::t SKIP\nodd line\nfull:Q7/r.py::t SKIP", "")
	for _, c := range []struct {
		filter Filter
		want   string
	}{
		{Filter{Patterns: []string{"T[2]", "q.py"}}, "a.py::t[2]@B200 q.py::t@"},
		{Filter{Patterns: []string{"full:DGX_B200/"}}, "a.py::t[2]@B200"},
		{Filter{Bugs: []string{"https://nvbugs/1"}, Platform: "gb300"}, "a.py::t[1]@GB300"},
		{Filter{Platform: "GB300"}, "a.py::t[1]@GB300 q.py::t@"},
		{Filter{Patterns: []string{"a.py", "typo"}}, `no waiver in FILE matches "typo"; ` + "`unwaive list` shows them all"},
		{Filter{Patterns: []string{"t[2]"}, Platform: "GB300"}, `FILE:2 matches "t[2]", but the other filters leave it out (platform B200, bug 2); drop or change them`},
		{Filter{Bugs: []string{"3"}}, "no waiver in FILE has the bug 3; `unwaive list` shows them all"},
		{Filter{Bugs: []string{"soon"}}, `"soon" names no bug; give its number or its URL`},
	} {
		entries, err := checkout.Waived(c.filter)
		var got []string
		for _, entry := range entries {
			got = append(got, entry.ID+"@"+entry.Platform)
		}
		if err != nil {
			got = []string{strings.ReplaceAll(err.Error(), checkout.WaivesFile, "FILE")}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %q, want %q", c.filter, got, c.want)
		}
	}
}

func TestOverrides(t *testing.T) {
	checkout := open(t, listedPerf+" SKIP\np.py::e[aggr-none-s] SKIP\nq.py::t SKIP", `
cases:
- {match: listed, nodes: 3, num_prompts: [1], stage: pre_merge}
- {match: tiny-listed, num_prompts: [5], ci_timeout: 2h}
- {match: none, num_prompts: [2, 3], gpus: 2, platforms: [h100, cpu]}
- {match: q.py, platforms: [gb200], gpus: 6}
`)
	got, _ := waived(t, checkout)
	want := []string{listedPerf + "@GB300 12/3 pre 120m n=5", "p.py::e[aggr-none-s]@H100 2/1 n=2 n=3", "p.py::e[aggr-none-s]@cpu 2/1 n=2 n=3", "q.py::t@GB200 8/2"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if plan := checkout.Resolve(listedPerf, "GB300").Plan; len(plan.Overrides) != 4 || plan.Clients[0].History == nil {
		t.Errorf("each override must be disclosed, and the history key kept: %+v", plan)
	}
	config := configs.Default()
	config.Cases = configs.CaseOverrides{{Match: "x", Platforms: []string{"B2000"}}}
	if _, err := Open(config, ""); err == nil || !strings.Contains(err.Error(), "B2000") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedListIsDisclosed(t *testing.T) {
	checkout := open(t, "a.py::t[2] SKIP\n-- db/l0_h100.yml --\nl0_h100: [", "")
	got, remarks := waived(t, checkout)
	if len(got) != 1 || !strings.Contains(remarks, "unreadable") || !strings.Contains(checkout.Warnings()[0], "l0_h100.yml:1") {
		t.Errorf("got %q, %q and %q", got, remarks, checkout.Warnings())
	}
}

func TestUpstreamRecoveredCases(t *testing.T) {
	config := configs.Default()
	config.Repo = configs.Path(testenv.Shared(t, "upstream"))
	checkout, err := Open(config, "")
	if err != nil {
		t.Fatal(err)
	}
	table, err := os.ReadFile(testenv.Shared(t, "field", "recovered.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		fields := strings.Split(row, "\t")
		entries, err := checkout.Waived(Filter{Patterns: []string{fields[2]}, Bugs: []string{fields[3]}})
		if err != nil || len(entries) != 1 || (entries[0].Platform != fields[0] && !entries[0].Gone) {
			t.Errorf("%s: got %+v, %v", row, entries, err)
		}
	}
}

// BenchmarkWaived plans a checkout of 20 test-db entries for each waiver.
func BenchmarkWaived(b *testing.B) {
	for _, waivers := range []int{500, 5000} {
		var archive strings.Builder
		archive.WriteString("-- tests/integration/test_lists/waives.txt --\n")
		for i := range waivers {
			fmt.Fprintf(&archive, "unittest/d%d/test_x.py::test_y[%d] SKIP (https://nvbugs/%d)\n", i, i, i)
		}
		for list := range 20 {
			fmt.Fprintf(&archive, "-- tests/integration/test_lists/test-db/l%d.yml --\nl:\n- condition: {wildcards: {gpu: '*b200*'}}\n  tests:\n", list)
			for i := range waivers {
				fmt.Fprintf(&archive, "  - unittest/d%d\n", list*waivers+i)
			}
		}
		config := configs.Default()
		config.Repo = configs.Path(testenv.Tree(b, archive.String()))
		b.Run(fmt.Sprint(waivers), func(b *testing.B) {
			for b.Loop() {
				checkout, err := Open(config, "")
				if err != nil {
					b.Fatal(err)
				}
				if entries, err := checkout.Waived(Filter{}); err != nil || len(entries) != waivers {
					b.Fatal(len(entries), err)
				}
			}
		})
	}
}
