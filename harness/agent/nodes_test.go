package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unwaive/unwaive/harness/blame"
	"github.com/unwaive/unwaive/harness/record"
)

// These are format 1 as stored; every later release must still read them.
const (
	storedNode = `{"format":1,"name":"gpu1","samples":"nodes/gpu1/samples.jsonl","host":{"total":1000,"limit":400,"limit_kind":"cgroup","peak":390,` +
		`"pools":[{"kind":"cgroup","path":"/job_7","own":true,"size":400,"used_before":0,"used_peak":390,"workload_at_peak":390,"ran_out":true}],` +
		`"oom_kills":[{"evidence":{"file":"memory.events","line":0,"text":"oom_kill rose by 1"},"phase":"weight loading"}]},"gpu":{}}`
	storedSample  = `{"time":"2026-01-02T03:04:05Z","host":{"available":900},"activity":{"processes":2,"cpu_ms":10,"io_bytes":5,"resident":7}}` + "\n"
	storedSamples = storedSample + `{"time":"2026-01-02T03:04:06Z","host":{},"activity":{},"so_far":` + storedNode + "}\n" + storedSample
)

func runWith(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, record.NodesDir, "gpu1"), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, nodeFile("gpu1", name)), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestTheProofOfAKillSurvivesDamage(t *testing.T) {
	windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n\r\n") }
	for name, c := range map[string]struct {
		files   map[string]string
		partial bool
		problem string
	}{
		"node file":              {files: map[string]string{record.NodeFile: storedNode}},
		"saved on Windows":       {files: map[string]string{record.NodeFile: windows(storedNode + "\n")}},
		"samples only":           {files: map[string]string{samplesFile: storedSamples}, partial: true},
		"samples on Windows":     {files: map[string]string{samplesFile: windows(storedSamples)}, partial: true},
		"killed in mid-line":     {files: map[string]string{samplesFile: storedSamples + storedSample[:40]}, partial: true},
		"garbled sample":         {files: map[string]string{samplesFile: "\x00\x00\n" + storedSamples}, partial: true, problem: "samples.jsonl:1 is damaged"},
		"endless line":           {files: map[string]string{samplesFile: strings.Repeat("x", 1<<20) + "\n" + storedSamples}, partial: true, problem: "samples.jsonl:1 is damaged"},
		"truncated node file":    {files: map[string]string{record.NodeFile: storedNode[:50], samplesFile: storedSamples}, partial: true, problem: "node.json is damaged"},
		"node file with nothing": {files: map[string]string{record.NodeFile: "{}", samplesFile: storedSamples}, partial: true, problem: "no format"},
		"newer format":           {files: map[string]string{record.NodeFile: `{"format":99}`, samplesFile: storedSamples}, partial: true, problem: "has format 99"},
	} {
		nodes, err := ReadNodes(runWith(t, c.files))
		if (err != nil) != (c.problem != "") || (err != nil && !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%s: error %v, want %q", name, err, c.problem)
		}
		if _, oom := blame.HostOOM(nodes, record.LogReport{}); oom == nil || oom.Fault != record.WorkloadFault || oom.Node != "gpu1" || nodes[0].Partial != c.partial {
			t.Errorf("%s: blame %+v, nodes %+v", name, oom, nodes)
		}
	}
}

func TestAFollowerSeesEachSampleOnceAndWhole(t *testing.T) {
	dir := runWith(t, nil)
	follower, seen := followSamples(dir), 0
	for length := range len(storedSamples) + 1 {
		if err := os.WriteFile(filepath.Join(dir, nodeFile("gpu1", samplesFile)), []byte(storedSamples[:length]), 0o644); err != nil {
			t.Fatal(err)
		}
		follower.Poll(func(string, record.Sample) { seen++ })
		if want := strings.Count(storedSamples[:length], "\n"); seen != want {
			t.Fatalf("after %d bytes: %d samples, want %d", length, seen, want)
		}
	}
}

func TestANodesNameStaysInsideItsFolder(t *testing.T) {
	for _, name := range []string{"..", "../../x", "a/b", ".tmp-x"} {
		if file := nodeFile(name, "f"); !strings.HasPrefix(file, "nodes/") || strings.Count(file, "/") != 2 {
			t.Errorf("%q gives %s", name, file)
		}
	}
}

func FuzzStoredNodes(f *testing.F) {
	f.Add(storedNode, storedSamples)
	f.Add("", storedSamples)
	f.Fuzz(func(t *testing.T, node, samples string) {
		nodes, _ := ReadNodes(runWith(t, map[string]string{record.NodeFile: node, samplesFile: samples}))
		if finding, _ := blame.HostOOM(nodes, record.LogReport{}); len(nodes) != 1 || (finding != nil) != blame.Killed(nodes) {
			t.Errorf("nodes %+v, finding %+v", nodes, finding)
		}
	})
}
