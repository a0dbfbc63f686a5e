package hostmem

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/record"
)

const gib = 1 << 30

// machine is a tree of kernel files, for the hosts that a test cannot be: cgroup
// v2 beside v1, Grace, Slurm's cgroups, a host that runs out of memory.
type machine struct {
	t          *testing.T
	root       string
	v2         bool
	now        time.Time
	monitor    *Monitor
	bystanders []proctree.Process
}

// newMachine has 100 GiB, of which 2 are in use, and the caller in the named cgroup.
func newMachine(t *testing.T, v2 bool, group string) *machine {
	m := &machine{t: t, root: t.TempDir(), v2: v2, now: time.Now()}
	m.host(100, 98)
	m.hostKills(7)
	m.write("/dev/kmsg", "3,1,1,-;Out of memory: Killed process 100 (old) total-vm:9kB, anon-rss:8kB, file-rss:0kB, shmem-rss:0kB\n")
	m.place("self", group)
	if v2 {
		m.write("/proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n")
	} else {
		m.write("/proc/self/mountinfo", "29 24 0:25 / /sys/fs/unified rw - cgroup2 cgroup2 rw\n30 24 0:26 / /sys/fs/cgroup rw - cgroup cgroup rw,memory\n")
	}
	return m
}

func bothVersions(t *testing.T, test func(t *testing.T, v2 bool)) {
	t.Run("v1", func(t *testing.T) { test(t, false) })
	t.Run("v2", func(t *testing.T) { test(t, true) })
}

func (m *machine) write(name, text string) {
	m.t.Helper()
	file := filepath.Join(m.root, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		m.t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) remove(name string) {
	m.t.Helper()
	if err := os.RemoveAll(filepath.Join(m.root, name)); err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) place(process, group string) {
	if m.v2 {
		m.write("/proc/"+process+"/cgroup", "0::"+group+"\n")
	} else {
		m.write("/proc/"+process+"/cgroup", "4:memory:"+group+"\n0::/elsewhere\n")
	}
}

func (m *machine) host(totalGiB, availableGiB uint64) {
	m.write("/proc/meminfo", fmt.Sprintf("MemTotal: %d kB\nMemFree: 1024 kB\nMemAvailable: %d kB\nShmem: %d kB\nCommitLimit: %d kB\nCommitted_AS: %d kB\n",
		totalGiB<<20, availableGiB<<20, 4<<20, 50<<20, 48<<20))
}

func (m *machine) hostKills(count int) {
	m.write("/proc/vmstat", fmt.Sprintf("nr_free_pages 1\noom_kill %d\nnuma_hit 2\n", count))
}

// cgroupState is in GiB; a limit of 0 is none.
type cgroupState struct{ limit, used, cache, kills, shortages uint64 }

func (m *machine) cgroup(name string, state cgroupState) {
	set := func(file, format string, values ...any) {
		m.write("/sys/fs/cgroup"+name+"/memory."+file, fmt.Sprintf(format+"\n", values...))
	}
	if m.v2 {
		set("max", "max")
		if state.limit > 0 {
			set("max", "%d", state.limit*gib)
		}
		set("current", "%d", (state.used+state.cache)*gib)
		set("stat", "anon %d\ninactive_file %d\nactive_file 0", state.used*gib, state.cache*gib)
		set("events", "max 9\noom %d\noom_kill %d\noom_group_kill 0", state.shortages, state.kills)
		return
	}
	set("limit_in_bytes", "9223372036854771712")
	if state.limit > 0 {
		set("limit_in_bytes", "%d", state.limit*gib)
	}
	set("usage_in_bytes", "%d", (state.used+state.cache)*gib)
	set("stat", "inactive_anon 1\ntotal_inactive_anon %d\ntotal_inactive_file %d", state.used*gib, state.cache*gib)
	set("oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill %d", state.kills)
	set("failcnt", "%d", state.shortages)
}

func (m *machine) logKill(pid int, constraint, group string, heldGiB uint64) {
	old, _ := os.ReadFile(m.root + "/dev/kmsg")
	m.write("/dev/kmsg", fmt.Sprintf("%s6,2,2,-;oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),cpuset=/,mems_allowed=0,%s,task_memcg=%s,task=python3,pid=%d,uid=1000\n"+
		"3,3,3,-;Out of memory: Killed process %[4]d (python3) total-vm:9kB, anon-rss:%dkB, file-rss:5kB, shmem-rss:0kB, UID:1000 pgtables:1kB oom_score_adj:0\n",
		old, constraint, group, pid, heldGiB<<20))
}

func (m *machine) begin(options Options) {
	options.Root = m.root
	m.monitor = Begin(options)
	m.t.Cleanup(func() { _ = m.monitor.Close() })
}

// observe takes a reading a second after the last.
func (m *machine) observe(moment Moment, processes ...proctree.Process) record.HostMemory {
	m.now = m.now.Add(time.Second)
	moment.Time, moment.Outside, moment.Processes, moment.First = m.now, m, processes, firstPID
	m.monitor.Observe(moment)
	return m.monitor.Summary()
}

func (m *machine) Stranger(pid int) bool { return pid >= strangerPID }

func (m *machine) Bystanders(time.Time) []proctree.Process { return m.bystanders }

const (
	firstPID    = 100
	strangerPID = 900
)

func process(pid int, heldGiB uint64) proctree.Process {
	return proctree.Process{PID: pid, Name: "python3", Private: heldGiB * gib}
}

func ended(code int, signal string) Moment {
	return Moment{Ending: proctree.Ending{Exit: &record.Exit{Code: code, Signal: signal}}}
}
