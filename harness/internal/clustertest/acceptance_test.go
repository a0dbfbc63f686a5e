package clustertest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/verdict"
)

// fieldCases are 17 that have healed, 10 that have not, and a flaky one.
func fieldCases() []perfCase {
	cases := []perfCase{
		{name: "deadlocked", conduct: "deadlocked"},
		{name: "misconfigured", conduct: "misconfigured", contexts: 1},
		{name: "flaky", conduct: "flaky"},
	}
	for i, contexts := range []int{2, 2, 2, 2, 3, 3, 3, 8} {
		cases = append(cases, perfCase{name: fmt.Sprint("big", i), conduct: "too_big", contexts: contexts})
	}
	for i := range 17 {
		cases = append(cases, perfCase{name: fmt.Sprint("healed", i), contexts: map[bool]int{true: 1}[i < 4], nodes: 1 + i/15})
	}
	return cases
}

func TestOneCommandJudgesEveryCase(t *testing.T) {
	l := newLab(t)
	cases := fieldCases()
	l.tensorRTLLM("add: [--mem=256M]", cases...)
	l.write("history.jsonl", fmt.Sprintf(`{"s_test_case_name": "e2e-healed0-con8_iter4_isl64_osl16", "s_gpu_type": "gb300", "s_runtime": "multi_node_disagg_server", `+
		`"s_branch": "main", "b_is_valid": true, "b_is_post_merge": true, "b_is_baseline": false, "ts_created": %d, "d_token_throughput": 1010.0, "d_total_token_throughput": 9000.0}`,
		time.Now().Add(-48*time.Hour).UnixMilli()))
	commit, wheel := l.shell("git -C checkout rev-parse HEAD"), fmt.Sprintf("%x", sha256.Sum256([]byte(l.read(l.glob(wheelPattern)[0]))))

	batch := l.submit("--platform", "GB300", l.wheel(), "--hang-timeout", "25s", "--baseline", "history.jsonl")
	// What a `git pull` and a new build do while the jobs wait changes nothing.
	l.write("checkout/jenkins/scripts/perf/local/slurm_run.sh", "exit 1\n")
	l.commit()
	l.shell("rm -r wheels unwaive.yaml")
	l.walkAway(batch)

	results, runs := l.verdicts(), 0
	l.equal("cases", len(results), len(cases))
	for _, result := range results {
		c := cases[slices.IndexFunc(cases, func(c perfCase) bool { return c.id() == result.ID })]
		want := map[string]struct {
			verdict  verdict.Verdict
			cause    record.Outcome
			outcomes []record.Outcome
		}{
			"":              {verdict.Recovered, verdict.NoCause, slices.Repeat([]record.Outcome{record.Pass}, 5)},
			"too_big":       {verdict.HostOOM, record.HostOOM, slices.Repeat([]record.Outcome{record.HostOOM}, 3)},
			"deadlocked":    {verdict.Failing, record.Hang, slices.Repeat([]record.Outcome{record.Hang}, 3)},
			"misconfigured": {verdict.Failing, record.Config, []record.Outcome{record.Config}},
			"flaky":         {verdict.Intermittent, record.Crash, []record.Outcome{record.Pass, record.Pass, record.Crash}},
		}[c.conduct]
		l.outcomes(result, want.outcomes...)
		l.equal(c.name, []any{result.Verdict, result.Cause, result.Commit, result.Image}, []any{want.verdict, want.cause, commit, l.path("image.sqsh")})
		if c.name == "healed0" {
			l.equal("gate", result.Gate, record.GatePassed)
		}
		for _, run := range result.Runs {
			runs++
			l.equal(c.name+": wheel", run.WheelSHA256, wheel)
			l.checkNodes(c, run)
		}
	}
	status := l.status(batch)
	l.equal("jobs, with the preflight", len(l.glob(batchFile(batch, "jobs/*/launch.json"))), runs+1)
	l.equal("runs and those saved", []int{status.Runs, status.RunsSaved}, []int{runs, 5*len(cases) - runs})
	l.equal("files with the key", l.shell("grep -rl of-this-run .unwaive || true"), "")
	t.Logf("%d runs for %d cases, against %d for a fixed N of 5; %.2f GPU-hours spent and %.2f saved", runs, len(cases), 5*len(cases), status.GPUHoursSpent, status.GPUHoursSaved)
}

// checkNodes wants samples from every node, and an OOM laid at the right one's door.
func (l *lab) checkNodes(c perfCase, run verdict.Run) {
	l.Helper()
	dir := strings.TrimSuffix(strings.TrimPrefix(run.LogPath, l.dir+"/"), record.OutputLog)
	l.equal(c.name+": nodes", len(run.Nodes), max(c.contexts+1, c.nodes))
	for _, node := range run.Nodes {
		l.contains(l.read(dir+node.Samples), `"host"`)
	}
	if run.Outcome == record.HostOOM && os.Getenv("UNWAIVE_TEST_SLURM_CGROUPS") == "yes" {
		l.equal(c.name+": fault", run.OOM.Fault, record.WorkloadFault)
		l.contains(l.read(l.glob(dir + fmt.Sprintf("*/ctx_server_%d.log", c.contexts-1))[0]), "weights on "+run.OOM.Node+"\n")
	}
}
