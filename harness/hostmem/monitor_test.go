package hostmem

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/record"
	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

func TestGraceHBMIsNotHostMemory(t *testing.T) {
	m := newMachine(t, true, "/")
	m.host(1700, 740)
	node := func(number int, cpus string, total, free, cache uint64) {
		dir := fmt.Sprintf("/sys/devices/system/node/node%d/", number)
		m.write(dir+"cpulist", cpus+"\n")
		m.write(dir+"meminfo", fmt.Sprintf("\nNode %[1]d MemTotal:  %[2]d kB\nNode %[1]d MemFree:  %[3]d kB\nNode %[1]d Active(anon): 77 kB\nNode %[1]d Inactive(file): %[4]d kB\n",
			number, total<<20, free<<20, cache<<20))
	}
	node(0, "0-71", 480, 1, 2)
	node(1, "72-143", 480, 3, 4)
	node(2, "", 370, 365, 0)
	node(3, "", 0, 0, 0)
	node(10, "", 370, 365, 0)
	m.begin(Options{})
	got := m.observe(Moment{}, process(firstPID, 900))
	if *got.Total != 960*gib || got.GPUAsHost != 740*gib || math.Abs(*got.Headroom-10.0/960) > 1e-9 {
		t.Errorf("total %d GiB, left out %d GiB, headroom %f", *got.Total/gib, got.GPUAsHost/gib, *got.Headroom)
	}

	// In CDMM mode the nodes are there but empty, and the kernel's own estimate holds.
	node(2, "", 0, 0, 0)
	node(10, "", 0, 0, 0)
	m.host(960, 480)
	m.begin(Options{})
	if got := m.observe(Moment{}, process(firstPID, 1)); got.GPUAsHost != 0 || *got.Headroom != 0.5 {
		t.Errorf("left out %d, headroom %f", got.GPUAsHost, *got.Headroom)
	}
}

func TestAJobsPageCacheIsNotUse(t *testing.T) {
	bothVersions(t, func(t *testing.T, v2 bool) {
		m := newMachine(t, v2, "/slurm/sEKNKTV3WPV500/step_1/user/task_0")
		m.cgroup("/slurm/sEKNKTV3WPV500", cgroupState{limit: 40})
		m.begin(Options{Job: true})
		m.host(100, 88)
		m.cgroup("/slurm/sEKNKTV3WPV500", cgroupState{limit: 40, used: 10, cache: 30})
		got := m.observe(Moment{Phase: "weight loading"}, process(101, 3), process(102, 6))
		if *got.Peak != 10*gib || *got.Headroom != 0.75 || *got.Limit != 40*gib || got.LimitKind != record.CgroupLimit {
			t.Errorf("peak %d, headroom %f, limit %d (%s)", *got.Peak, *got.Headroom, *got.Limit, got.LimitKind)
		}
		if got.PeakPhase != "weight loading" || got.Largest[0].PID != 102 {
			t.Errorf("phase %q, largest %v", got.PeakPhase, got.Largest)
		}
		m.place("101", "/slurm/sEKNKTV3WPV500/step_0/user/task_0")
		m.place("102", "/slurm/sEKNKTV3WPV5001/step_0")
		if !m.monitor.InJob(101) || m.monitor.InJob(102) {
			t.Error("the job's processes are not told from another job's")
		}
	})
}

func TestSharedMemoryIsNotCountedForEachRank(t *testing.T) {
	m := newMachine(t, true, "/")
	m.begin(Options{})
	m.host(100, 50)
	rank := proctree.Process{Private: gib, Shared: 4 * gib}
	if got := m.observe(Moment{}, rank, rank, rank); *got.Peak != 7*gib {
		t.Errorf("peak %d GiB, want 7", *got.Peak/gib)
	}
}

func TestWhatCannotBeReadIsAbsentNotZero(t *testing.T) {
	monitor := Begin(Options{Root: t.TempDir()})
	defer monitor.Close()
	sample, got := monitor.Observe(Moment{Time: time.Now()}), monitor.Summary()
	if sample.Available != nil || sample.Workload != nil || got.Total != nil || got.Peak != nil || got.Headroom != nil || got.Limit != nil {
		t.Errorf("sample %+v, summary %+v", sample, got)
	}
}

func TestStrictOvercommitIsAPool(t *testing.T) {
	m := newMachine(t, true, "/")
	m.write("/proc/sys/vm/overcommit_memory", "2\n")
	m.begin(Options{})
	got := m.observe(Moment{}, process(firstPID, 1))
	if pool := got.Pools[1]; pool.Kind != record.CommitLimit || pool.UsedBefore != 48*gib || *got.Headroom != 0.04 {
		t.Errorf("pool %+v, headroom %f", pool, *got.Headroom)
	}
}

func TestOthersAreCountedOnlyInTheirPool(t *testing.T) {
	m := newMachine(t, true, "/pod/runner")
	m.cgroup("/pod", cgroupState{limit: 40, used: 1})
	m.begin(Options{})
	m.bystanders = []proctree.Process{process(900, 33), process(901, 20)}
	m.place("900", "/pod/sidecar")
	m.place("901", "/pod2")
	m.host(100, 40)
	m.cgroup("/pod", cgroupState{limit: 40, used: 39})
	got := m.observe(Moment{}, process(firstPID, 5))
	if pool := got.Pools[1]; pool.Others != 33*gib || pool.LargestOthers[0].PID != 900 || got.Pools[0].Others != 0 {
		t.Errorf("pools %+v", got.Pools)
	}
}

func TestReadingsQuickenNearALimit(t *testing.T) {
	m := newMachine(t, true, "/")
	m.begin(Options{})
	relaxed := m.monitor.Patience()
	m.host(100, 1)
	m.observe(Moment{})
	if tight := m.monitor.Patience(); relaxed < 10*time.Second || tight != 250*time.Millisecond {
		t.Errorf("patience %s with room, and %s without", relaxed, tight)
	}
}

func TestAContainersCgroupIsFoundUnderItsMount(t *testing.T) {
	m := newMachine(t, false, "/docker/abc/inner")
	m.write("/proc/self/mountinfo", `30 24 0:26 /docker/abc /sys/fs/my\040cgroup ro - cgroup cgroup rw,cpu,memory`+"\n")
	group, found := currentCgroup(m.root)
	if !found || group.dir() != m.root+"/sys/fs/my cgroup/inner" || len(group.lineage()) != 2 {
		t.Errorf("found %v: %+v", found, group)
	}
	m.place("self", "/../outside")
	if group, found := currentCgroup(m.root); found {
		t.Errorf("a cgroup outside the namespace was found at %s", group.dir())
	}
}

func TestWhereAVersion2CgroupMayGo(t *testing.T) {
	for name, c := range map[string]struct {
		current, delegated string
		limit              uint64
		want               string
	}{
		"under the root":             {"/", "/", 0, "/"},
		"beside the caller":          {"/app.slice/shell", "/app.slice", 0, "/app.slice"},
		"not delegated":              {"/app.slice/shell", "/", 0, ""},
		"not out of a tighter limit": {"/app.slice/shell", "/app.slice", 1, ""},
		"not out of a job's step":    {"/job_1/step_0/task_0", "/job_1/step_0", 0, ""},
	} {
		m := newMachine(t, true, c.current)
		m.cgroup(c.current, cgroupState{limit: c.limit})
		m.write("/sys/fs/cgroup"+c.delegated+"/cgroup.subtree_control", "cpu memory\n")
		current, _ := currentCgroup(m.root)
		if parent, err := cgroupParent(current, 2*gib); parent.name != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%s: parent %q, error %v", name, parent.name, err)
		}
	}
}

func TestSwapCannotDodgeALimit(t *testing.T) {
	bothVersions(t, func(t *testing.T, v2 bool) {
		m := newMachine(t, v2, "/run")
		m.cgroup("/run", cgroupState{})
		group, _ := currentCgroup(m.root)
		if setLimit(group, gib, true) == nil || setLimit(group, gib, false) != nil {
			t.Error("a cgroup without swap control must do only on a host without swap")
		}
		file, want := "memory.memsw.limit_in_bytes", "1073741824"
		if v2 {
			file, want = "memory.swap.max", "0"
		}
		m.write("/sys/fs/cgroup/run/"+file, "max")
		if err := setLimit(group, gib, true); err != nil || readText(group.file(file)) != want || readText(group.limitFile()) != "1073741824" {
			t.Errorf("error %v, %s is %q", err, file, readText(group.file(file)))
		}
	})
}

func TestACounterIsFoundByItsWholeName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.Permutation([]string{"oom", "oom_kill", "oom_kill_disable", "under_oom", "active_file", "inactive_file"}).Draw(t, "names")
		values := rapid.SliceOfN(rapid.Uint64(), len(names), len(names)).Draw(t, "values")
		var text strings.Builder
		for i, name := range names {
			fmt.Fprintf(&text, "%s %d\n", name, values[i])
		}
		for i, name := range names {
			if got, found := counter(text.String(), name); !found || got != values[i] {
				t.Fatalf("%s is %d in %q", name, got, text.String())
			}
		}
	})
}

func FuzzKernelText(f *testing.F) {
	f.Add("4:memory:/a/step_0\n0::/\n")
	f.Add("3,3,3,-;Killed process 7 (a) total-vm:9kB, anon-rss:8kB, file-rss:1kB")
	f.Fuzz(func(t *testing.T, text string) {
		counter(text, "oom_kill")
		if name, _ := cgroupName(text); name != "" {
			cgroup{name: name, top: "/"}.job()
		}
		if v, found := new(kernelLog).parse(text); found && !strings.Contains(text, "("+v.name+")") {
			t.Errorf("victim %q is not in %q", v.name, text)
		}
	})
}
