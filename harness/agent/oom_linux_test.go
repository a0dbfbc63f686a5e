package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/blame"
	"github.com/unwaive/unwaive/harness/hostmem"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv"
)

const nobody = 65534

// allocate is a command that takes memory in steps, and then runs more Python.
func allocate(t *testing.T, mebibytes int, then string) string {
	return fmt.Sprintf("%s -c 'import os,time\nw=[]\nfor _ in range(%d): w.append(b\"x\"*2**22); time.sleep(.01)\n%s'", testenv.Python(t), mebibytes/4, then)
}

// limitedCgroup returns the folder of a new cgroup.
func limitedCgroup(t *testing.T, limit uint64) string {
	monitor := hostmem.Begin(hostmem.Options{Limit: limit})
	t.Cleanup(func() {
		if err := monitor.Close(); err != nil {
			t.Error(err)
		}
	})
	if monitor.Cgroup() == "" {
		testenv.Missing(t, fmt.Sprintf("the right to make a memory cgroup (%v)", monitor.Fallback()))
	}
	return monitor.Cgroup()
}

// startIn starts a command in a cgroup, or in the test's own if that is empty.
// Root drops its rights first, and with them the kernel's log and new cgroups.
func startIn(t *testing.T, cgroup string, output *strings.Builder, env []string, args ...string) *exec.Cmd {
	command := exec.Command("sh", append([]string{"-c", `read -r _; exec "$@"`, "sh"}, args...)...)
	command.Env, command.Dir = append(os.Environ(), env...), "/"
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if output != nil {
		command.Stdout, command.Stderr = output, os.Stderr
	}
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	gate, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if command.ProcessState == nil {
			_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
			_ = command.Wait()
		}
	})
	if cgroup != "" {
		write(t, filepath.Join(cgroup, "cgroup.procs"), strconv.Itoa(command.Process.Pid))
	}
	_ = gate.Close()
	return command
}

// publicDir can be written by any user.
func publicDir(t *testing.T) string {
	dir := t.TempDir()
	if os.Chmod(filepath.Dir(dir), 0o755) != nil || os.Chmod(dir, 0o777) != nil {
		t.Fatal("cannot open up", dir)
	}
	return dir
}

// publicSelf is a copy of the test binary that any user can run.
func publicSelf(t *testing.T) string {
	program := filepath.Join(publicDir(t), "agent.test")
	if output, err := exec.Command("cp", os.Args[0], program).CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	return program
}

// superviseAsUser is Supervise by an ordinary user; meanwhile runs once it has started.
func superviseAsUser(t *testing.T, cgroup, script string, limit uint64, meanwhile func(runDir string)) (Result, string) {
	given := order{Job: strings.Contains(cgroup, "step_"), RunDir: publicDir(t), Command: []string{"sh", "-c", script}, Limits: Limits{Timeout: time.Minute, Memory: limit}}
	var output strings.Builder
	supervisor := startIn(t, cgroup, &output, []string{given.variable()}, publicSelf(t))
	if meanwhile != nil {
		eventually(t, "the run has begun", func() bool { return textOf(given.RunDir, nodeFile(nodeName(), samplesFile)) != "" })
		meanwhile(given.RunDir)
	}
	var reply answer
	if err := supervisor.Wait(); err != nil || json.Unmarshal([]byte(output.String()), &reply) != nil || reply.Error != "" {
		t.Fatalf("%v: %s", err, output.String())
	}
	return reply.Result, given.RunDir
}

// wantFault checks the blame, "" being no host OOM, and what its summary says.
func wantFault(t *testing.T, runDir string, fault record.Fault, says ...string) {
	t.Helper()
	nodes, err := ReadNodes(runDir)
	if err != nil {
		t.Fatal(err)
	}
	logs, err := scanner().ScanRun(runDir, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, oom := blame.HostOOM(nodes, logs)
	if oom == nil {
		oom = &record.OOM{}
	}
	t.Log(oom.Summary)
	right := oom.Fault == fault
	for _, words := range says {
		right = right && strings.Contains(oom.Summary, words)
	}
	if !right {
		t.Errorf("blame %+v, want %q saying %q\n%s\n%s", oom, fault, says, textOf(runDir, record.OutputLog), textOf(runDir, nodeFile(nodeName(), record.NodeFile)))
	}
}

func TestAKillAtTheRunsOwnLimitShowsThoughItExitsZero(t *testing.T) {
	limitedCgroup(t, 64*mib)
	spec := shellSpec(t, "grep -o 'unwaive-.*' /proc/self/cgroup >cgroup.txt; echo 'Loading weights'; sleep 0.2; "+allocate(t, 256, "")+" 2>/dev/null; true", Limits{Memory: 64 * mib})
	result := supervise(t, newAgent(t, nil), spec)
	if host := result.Node.Host; result.Exit.Code != 0 || !blame.Killed([]record.Node{result.Node}) || host.LimitKind != record.CgroupLimit || *host.Limit != 64*mib {
		t.Errorf("exit %+v, memory %+v", result.Exit, host)
	}
	wantFault(t, spec.RunDir, record.WorkloadFault, "its cgroup limit of 64 MiB", "during weight loading", "python")
	made := filepath.Join(filepath.Dir(limitedCgroup(t, 64*mib)), strings.TrimSpace(textOf(spec.Dir, "cgroup.txt")))
	if exists(made) {
		t.Errorf("%s is left behind", made)
	}
}

func TestPageCacheIsNotUse(t *testing.T) {
	limitedCgroup(t, 64*mib)
	spec := shellSpec(t, "dd if=/dev/zero of=weights.bin bs=1M count=128 oflag=dsync 2>/dev/null; sleep 0.2", Limits{Memory: 64 * mib, SampleInterval: 20 * time.Millisecond})
	const tmpfs = 0x01021994
	if disk := new(syscall.Statfs_t); syscall.Statfs(spec.Dir, disk) == nil && disk.Type == tmpfs {
		testenv.Missing(t, "a TMPDIR on disk, as files in a tmpfs cannot be reclaimed")
	}
	if result := supervise(t, newAgent(t, nil), spec); result.Exit.Code != 0 || *result.Node.Host.Headroom < 0.5 {
		t.Errorf("exit %+v, pools %+v", result.Exit, result.Node.Host.Pools)
	}
}

func TestAnOrdinaryUsersLimit(t *testing.T) {
	shared := testenv.Python(t) + ` -c 'import mmap,time
m=mmap.mmap(-1,2**28)
for i in range(0,2**28,4096): m[i]=1
time.sleep(30)'`
	for name, c := range map[string]struct {
		script string
		fault  record.Fault
	}{
		"an allocation fails":       {allocate(t, 256, ""), record.WorkloadFault},
		"shared memory counts":      {shared, record.WorkloadFault},
		"processes add up":          {strings.Repeat(allocate(t, 60, "time.sleep(30)")+" & ", 3) + "wait", record.WorkloadFault},
		"forked pages count once":   {allocate(t, 60, "os.fork(); os.fork(); time.sleep(.5)"), ""},
		"a small workload is clear": {allocate(t, 16, ""), ""},
	} {
		t.Run(name, func(t *testing.T) {
			result, dir := superviseAsUser(t, "", c.script, 128*mib, nil)
			if (result.Exit.Code == 0) != (c.fault == "") || result.Stop != nil {
				t.Errorf("exit %+v, stop %+v", result.Exit, result.Stop)
			}
			// Where cgroups are delegated to users, there is one all the same.
			if host := result.Node.Host; *host.Limit != 128*mib || (host.LimitKind == record.ResourceLimit) != strings.Contains(strings.Join(result.Warnings, ""), "rlimit") {
				t.Errorf("limit %d (%s), warnings %q", *host.Limit, host.LimitKind, result.Warnings)
			}
			wantFault(t, dir, c.fault)
		})
	}
}

// preferVictim has the kernel choose the workload over a larger neighbour.
const preferVictim = "echo 1000 >/proc/self/oom_score_adj; "

func TestInAContainerThatTheWorkloadFills(t *testing.T) {
	for _, ending := range []string{"", " 2>/dev/null; true"} {
		_, dir := superviseAsUser(t, limitedCgroup(t, 256*mib), allocate(t, 400, "")+ending, 0, nil)
		wantFault(t, dir, record.WorkloadFault, "256 MiB limit of cgroup", "python")
	}
}

func TestInAContainerThatWasShortBefore(t *testing.T) {
	cgroup, ready := limitedCgroup(t, 384*mib), filepath.Join(publicDir(t), "ready")
	startIn(t, cgroup, nil, nil, "sh", "-c", "exec "+allocate(t, 280, `open("`+ready+`","w"); time.sleep(300)`))
	eventually(t, "the neighbour holds its memory", func() bool { return exists(ready) })
	_, dir := superviseAsUser(t, cgroup, preferVictim+"exec "+allocate(t, 200, ""), 0, nil)
	wantFault(t, dir, record.HostFault, nodeName()+" was short of memory", "in use before the run began")
}

func TestInAContainerWhereANeighbourGrows(t *testing.T) {
	cgroup, signals := limitedCgroup(t, 384*mib), publicDir(t)
	await := func(name string) string {
		return "until [ -e " + signals + "/" + name + " ]; do sleep 0.02; done; exec "
	}
	startIn(t, cgroup, nil, nil, "sh", "-c", await("grow")+allocate(t, 280, `open("`+signals+`/grown","w"); time.sleep(300)`))
	time.Sleep(50 * time.Millisecond) // the kernel dates processes to the hundredth of a second
	_, dir := superviseAsUser(t, cgroup, preferVictim+await("grown")+allocate(t, 200, ""), 0, func(string) { write(t, signals+"/grow", "") })
	wantFault(t, dir, record.HostFault, "others held", "python")
}

func TestAKillInSomebodyElsesJobIsNotOurs(t *testing.T) {
	theirs := limitedCgroup(t, 32*mib)
	result, dir := superviseAsUser(t, limitedCgroup(t, 256*mib), "until [ -e go ]; do sleep 0.02; done; kill -KILL $$", 0, func(runDir string) {
		if err := startIn(t, theirs, nil, nil, "sh", "-c", "exec "+allocate(t, 64, "")).Wait(); err == nil {
			t.Error("the neighbour was not killed")
		}
		write(t, filepath.Join(runDir, "go"), "")
	})
	wantFault(t, dir, "")
	if result.Exit.Signal != "SIGKILL" || result.Node.Host.OtherKills == 0 {
		t.Errorf("exit %+v, memory %+v", result.Exit, result.Node.Host)
	}
}
