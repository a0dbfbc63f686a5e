package audit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/gitrepo"
	"github.com/unwaive/unwaive/harness/ledger"
	"github.com/unwaive/unwaive/harness/plan"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv"
)

var written = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

const files = `
-- unwaive.yaml --
repo: .
ledger: ledger
upstream: {waives: waives.txt, test_db: db, qa_lists: qa, unit_test_root: ., aggregated_configs: ., perf_test: 'p.py::e'}
-- tiny.yaml --
hardware: {gpus_per_node: 8}
server_configs: [{name: s, client_configs: [{}]}]
-- unittest/f.py --
-- unittest/d/x.py --
-- qa/core.txt --
qa.py::text TIMEOUT (40) # nightly
-- qa/perf/core.yml --
tests:
- "qa.py::yaml[bs: 1]"
-- db/l0_b200.yml --
l0_b200:
- condition: {ranges: {system_gpu_count: {gte: 1}}, wildcards: {gpu: '*b200*'}, terms: {stage: post_merge}}
  tests: [a.py::small, a.py::twice, 'a.py::t[1]', unittest/f.py::test_x, unittest/d]
- condition: {ranges: {system_gpu_count: {gte: 1}}, wildcards: {gpu: '*b200*'}, terms: {stage: pre_merge}}
  tests: [a.py::twice, a.py::guard]
- condition: {ranges: {system_gpu_count: {gte: 8}}, wildcards: {gpu: '*b200*'}}
  tests: [a.py::large TIMEOUT (120)]
- condition: {ranges: {system_gpu_count: {lte: 0}}}
  tests: [a.py::free]
`

type fixture struct {
	*testing.T
	config configs.Config
}

// newFixture gives each line that has no marker a SKIP with a bug.
func newFixture(t *testing.T, lines ...string) fixture {
	var waives string
	for _, line := range lines {
		if !strings.ContainsAny(line, " \n") {
			line += " SKIP (https://nvbugs/1)"
		}
		waives += line + "\n"
	}
	config, err := configs.Load(filepath.Join(testenv.Tree(t, files+"-- waives.txt --\n"+waives), "unwaive.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, config}
}

func (f fixture) commit() string {
	stamp := written.Format(time.RFC3339)
	for _, args := range [][]string{{"init", "-q"}, {"add", "."}, {"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "waive"}} {
		git := exec.Command(testenv.Program(f, "git"), args...)
		git.Dir, git.Env = string(f.config.Repo), append(os.Environ(), "GIT_AUTHOR_DATE="+stamp, "GIT_COMMITTER_DATE="+stamp)
		if output, err := git.CombinedOutput(); err != nil {
			f.Fatalf("%v: %s", err, output)
		}
	}
	head, err := gitrepo.ResolveCommit(string(f.config.Repo), "HEAD")
	if err != nil {
		f.Fatal(err)
	}
	return head
}

// rerun records a run of six minutes.
func (f fixture) rerun(id, commit string, outcome record.Outcome, day int) {
	book, err := ledger.Open(string(f.config.Ledger))
	if err != nil {
		f.Fatal(err)
	}
	start, err := book.Begin(record.Start{
		Case: record.Case{ID: id, Platform: "B200"}, Purpose: record.Rerun, Batch: ledger.NewID(), Attempt: 1,
		Started: written.AddDate(0, 0, day), Series: record.Series{Commit: commit},
	})
	if err == nil {
		err = book.Finish(record.Run{Start: start, Ended: start.Started.Add(6 * time.Minute), Finding: record.Finding{Outcome: outcome}})
	}
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) audit(day int, patterns ...string) (findings string, report Report) {
	checkout, err := plan.Open(f.config, "")
	if err == nil {
		report, err = Run(f.config, checkout, plan.Filter{Patterns: patterns}, written.AddDate(0, 0, day))
	}
	if err != nil {
		f.Fatal(err)
	}
	for _, finding := range report.Findings {
		findings += strings.TrimSuffix(fmt.Sprintf(" %d:%s:%d", finding.Line, finding.Kind, finding.OtherLine), ":0")
	}
	return strings.TrimSpace(findings), report
}

func TestFindings(t *testing.T) {
	for _, c := range []struct {
		want  string
		lines []string
	}{
		{"", []string{"a.py::small", "qa.py::text", "qa.py::yaml[bs: 1] SKIP (PROJ-1234)", "unittest/d/x.py::t"}},
		{"2:duplicate:1", []string{"a.py::small", "a.py::small"}},
		{"1:shadowed:2", []string{"full:DGX_B200/a.py::small", "a.py::small"}},
		{"1:shadowed:2", []string{"full:DGX_B200/a.py::small", "full:sm100/a.py::small"}},
		{"", []string{"full:DGX_B200/a.py::small", "full:B200/a.py::small"}},
		{"", []string{"full:B200/a.py::small", "a.py::small XFAIL (https://nvbugs/1)"}},
		{"1:shadowed:2", []string{"unittest/f.py::test_x", "unittest/f.py"}},
		{"", []string{"unittest/f.py::test_x", "full:B200/unittest/f.py"}},
		{"2:shadowed:1", []string{"unittest/d", "unittest/d/x.py::t"}},
		{"2:ineffective 3:ineffective", []string{"a.py::t[1]", "a.py::t", "a.py::small skip"}},
		{"1:gone 2:gone 3:gone 4:gone 5:unlisted", []string{"a.py::renamed", "full:H100/a.py::small", "unittest/d/deleted.py", "p.py::e[aggr-tiny-x]", "p.py::e[aggr-tiny-s]"}},
		{"1:no-bug 2:no-bug", []string{"a.py::small SKIP (too slow)", "a.py::large SKIP # https://nvbugs/1"}},
	} {
		if got, _ := newFixture(t, c.lines...).audit(0); got != c.want {
			t.Errorf("%q: got %q, want %q", c.lines, got, c.want)
		}
	}
}

func TestAFilterHidesNoWiderLine(t *testing.T) {
	if got, _ := newFixture(t, "unittest/d", "unittest/d/x.py::t", "a.py::renamed").audit(0, "x.py"); got != "2:shadowed:1" {
		t.Errorf("got %q", got)
	}
}

func TestNothingIsGoneFromADamagedTestDB(t *testing.T) {
	got, report := newFixture(t, "a.py::renamed", "\n-- db/l0_h100.yml --\nl0_h100: [").audit(0)
	if got != "" || !strings.Contains(report.Unchecked[0], "l0_h100.yml") || !strings.Contains(report.Unchecked[1], "age is unknown") {
		t.Errorf("got %q, unchecked %q", got, report.Unchecked)
	}
}

func TestStale(t *testing.T) {
	f := newFixture(t, "a.py::small", "a.py::large", "a.py::twice", "a.py::guard", "qa.py::text")
	head := f.commit()
	f.rerun("a.py::large", head, record.Crash, 3)
	f.rerun("a.py::twice", head, record.Infra, 3)
	f.rerun("a.py::guard", "older", record.Pass, -3)
	f.rerun("qa.py::text", head, record.Pass, 3)
	waives := filepath.Join(string(f.config.Repo), "waives.txt")
	text, err := os.ReadFile(waives)
	if err == nil {
		err = os.WriteFile(waives, []byte(strings.ReplaceAll(string(text), "nvbugs/1", "nvbugs/1 reworded")), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	for day, want := range map[int]string{29: "", 31: "1:stale 3:stale 4:stale"} {
		if got, report := f.audit(day); got != want || len(report.Unchecked) > 0 {
			t.Errorf("day %d: got %q, want %q; unchecked %q", day, got, want, report.Unchecked)
		}
	}
}

func TestRanking(t *testing.T) {
	f := newFixture(t, "a.py::large", "a.py::small", "a.py::guard", "a.py::twice", "a.py::free", "a.py::t[1]", "unittest/d", "unittest/f.py", "a.py::renamed")
	head := f.commit()
	f.rerun("a.py::small", "older", record.Crash, 1)
	f.rerun("a.py::t[1]", head, record.Crash, 1)
	for day := range 5 {
		f.rerun("unittest/f.py::test_x", head, record.Pass, day)
	}
	f.rerun("unittest/d", head, record.Pass, 1)
	_, report := f.audit(9)
	var got []string
	for _, next := range report.Next {
		got = append(got, fmt.Sprintf("%s %d %d %.1f", next.Test, next.Coverage, next.Runs, next.GPUHours))
	}
	want := []string{"a.py::free 1 5 0.0", "unittest/d 1 4 0.4", "a.py::twice 2 5 5.0", "a.py::guard 1 5 5.0", "a.py::small 1 5 5.0", "a.py::large 1 5 80.0"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
