package agent

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/hang"
	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/nvml/nvmltest"
)

func TestNodesThatShareAHostEachWatchTheirOwnProcesses(t *testing.T) {
	dir, job := t.TempDir(), "job-of-"+t.Name()
	ctx, cancel := context.WithCancel(t.Context())
	var ready, done sync.WaitGroup
	defer done.Wait()
	defer cancel()
	for _, node := range []string{"gpu1", "gpu2"} {
		ready.Add(1)
		agent := newAgent(t, nil)
		done.Go(func() {
			if _, err := agent.Watch(ctx, WatchSpec{RunDir: dir, Node: node, Job: job, SampleInterval: 20 * time.Millisecond, Ready: ready.Done}); err != nil {
				t.Error(err)
			}
		})
	}
	ready.Wait()
	on := func(job, node string) []string {
		return []string{slurmJobVariable + "=" + job, slurmNodeVariable + "=" + node}
	}
	startIn(t, "", nil, on(job, "gpu1"), "sh", "-c", "env -i sleep 301 & wait")
	startIn(t, "", nil, append(on("", "gpu2"), proctree.RunDirVariable+"="+dir), "sleep", "302")
	startIn(t, "", nil, on("another", "gpu2"), "sleep", "303")

	samples, detector := followSamples(dir), hang.New(time.Second, time.Now())
	counts := map[string]int{}
	eventually(t, "both workloads are seen, and found to hang", func() bool {
		samples.Poll(func(node string, sample record.Sample) {
			counts[node] = sample.Activity.Processes
			detector.Sample(node, sample)
		})
		return detector.Check(time.Now()) != nil && counts["gpu1"] == 2 && counts["gpu2"] == 1
	})
	evidence := requestSnapshots(ctx, dir)
	if len(evidence) != 2 || !strings.Contains(textOf(dir, evidence[0].File), "sleep 301") || !strings.Contains(textOf(dir, evidence[1].File), "sleep 302") {
		t.Errorf("snapshots %+v", evidence)
	}
	cancel()
	done.Wait()
	if nodes, err := ReadNodes(dir); err != nil || len(nodes) != 2 || nodes[1].Name != "gpu2" || nodes[1].Partial || nodes[1].Host.Peak == nil {
		t.Errorf("nodes %+v, error %v", nodes, err)
	}
}

// jobCgroup is laid out as Slurm's is, with two steps.
func jobCgroup(t *testing.T) string {
	job := limitedCgroup(t, 256*mib)
	for _, step := range []string{"step_0", "step_1"} {
		if err := os.Mkdir(filepath.Join(job, step), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return job
}

func TestAKillInAStepIsTheRunsThoughOutsideItsOwnLimit(t *testing.T) {
	job := jobCgroup(t)
	if os.Geteuid() == 0 {
		// The user may then make a cgroup in the step, where version 1 is in use.
		if err := os.Chown(job+"/step_0", nobody, nobody); err != nil {
			t.Fatal(err)
		}
	}
	_, dir := superviseAsUser(t, job+"/step_0", "until [ -e go ]; do sleep 0.02; done", 64*mib, func(runDir string) {
		if err := startIn(t, job+"/step_1", nil, nil, "sh", "-c", "exec "+allocate(t, 400, "")).Wait(); err == nil {
			t.Error("the step was not killed")
		}
		write(t, filepath.Join(runDir, "go"), "")
	})
	wantFault(t, dir, record.WorkloadFault, "its cgroup limit of 256 MiB")
}

func TestAMonitorKilledWithItsJobLeavesTheProof(t *testing.T) {
	job, dir := jobCgroup(t), publicDir(t)
	given := order{Watch: true, RunDir: dir, Limits: Limits{SampleInterval: time.Hour}}
	monitor := startIn(t, job+"/step_0", nil, []string{given.variable(), slurmJobVariable + "=7"}, publicSelf(t))
	samples := func() string { return textOf(dir, nodeFile(nodeName(), samplesFile)) }
	eventually(t, "the monitor is ready", func() bool { return samples() != "" })
	if err := startIn(t, job+"/step_1", nil, nil, "sh", "-c", "exec "+allocate(t, 400, "")).Wait(); err == nil {
		t.Fatal("the workload was not killed")
	}
	eventually(t, "the kill is on disk", func() bool { return strings.Contains(samples(), "oom_kill rose") })
	_ = monitor.Process.Kill()
	_ = monitor.Wait()
	wantFault(t, dir, record.WorkloadFault, "its cgroup limit of 256 MiB", "python")
}

func TestAPartialNodeKeepsItsGPUs(t *testing.T) {
	library := nvmltest.New(t, "gpus 2", "set 1 used 7000000000")
	spec := shellSpec(t, "until grep -q 7000000000 nodes/*/samples.jsonl; do sleep 0.05; done", Limits{})
	supervise(t, newAgent(t, library.Env()), spec)
	if err := os.Remove(filepath.Join(spec.RunDir, nodeFile(nodeName(), record.NodeFile))); err != nil {
		t.Fatal(err)
	}
	nodes, err := ReadNodes(spec.RunDir)
	if err != nil || !nodes[0].Partial || !strings.Contains(nodes[0].GPU.GPUs[1].Name, "H100") || *nodes[0].GPU.GPUs[1].MemoryPeak != 7e9 {
		t.Errorf("nodes %+v, error %v", nodes, err)
	}
}
