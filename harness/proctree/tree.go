package proctree

import (
	"cmp"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxKeptOpen bounds the processes whose files stay open between readings.
	maxKeptOpen = 256
	// listEvery is how many readings may pass without a listing of /proc.
	listEvery = 30
	// maxProbes is the number of new PIDs from which a listing is cheaper than
	// asking for each.
	maxProbes = 512
)

// kinship says whether a process is part of the workload.
type kinship int

const (
	undecided kinship = iota
	related
	unrelated
)

// Tree is a workload's processes on this host. It judges each process once, so
// a reading costs little however many others the host runs. It is not safe for
// concurrent use.
type Tree struct {
	// judge is asked about processes whose parent is not a member.
	judge   func(Process) kinship
	members map[int]*member
	// strangers gives the inode of each process judged unrelated, or 0 if no
	// listing has shown it yet.
	strangers map[int]uint64
	// inodes holds those of the processes being judged.
	inodes map[int]uint64
	// doubtful processes are judged again at the next reading.
	doubtful []int
	loadavg  procFile
	lastPID  int
	unlisted int
	buffer   []byte
	usage    Usage
	// cpuSum and ioSum are the members' counters at the last Measure.
	cpuSum time.Duration
	ioSum  uint64
}

// Usage is one reading of a Tree.
type Usage struct {
	// Processes is in order of PID, and valid until the next reading.
	Processes []Process
	// CPU and IO count from the first reading, and never fall.
	CPU time.Duration
	IO  uint64
	// KilledOrphans counts the adopted processes that died of SIGKILL since the
	// last reading.
	KilledOrphans int
}

func newTree() *Tree {
	return &Tree{
		members:   map[int]*member{},
		strangers: map[int]uint64{},
		inodes:    map[int]uint64{},
		loadavg:   procFile{path: "/proc/loadavg"},
		buffer:    make([]byte, 32<<10),
	}
}

// Find follows the processes that belongs accepts, with their descendants. The
// caller's own process, its ancestors and its helpers are never among them.
func Find(belongs func(pid int) bool) *Tree {
	tree := newTree()
	self := os.Getpid()
	session, _ := unix.Getsid(0)
	own := map[int]bool{}
	for pid := self; pid > 0 && !own[pid]; {
		own[pid] = true
		p, _ := readProcess(pid)
		pid = p.Parent
	}
	refusedOnce := map[int]bool{}
	tree.judge = func(p Process) kinship {
		refused := refusedOnce[p.PID]
		delete(refusedOnce, p.PID)
		switch {
		case own[p.PID] || (p.Parent == self && p.session == session):
			return unrelated
		case belongs(p.PID):
			return related
		case refused:
			return unrelated
		}
		// Until it calls exec, a new process shows its parent's environment and
		// perhaps its cgroup, so it gets a second look.
		if len(refusedOnce) > 4*len(tree.strangers)+1<<16 {
			clear(refusedOnce)
		}
		refusedOnce[p.PID] = true
		return undecided
	}
	return tree
}

// Measure reads the workload's processes.
func (t *Tree) Measure() Usage {
	t.update((*member).readAll)
	t.discover(false, (*member).readAll)
	var cpu time.Duration
	var io uint64
	for _, m := range t.members {
		cpu, io = cpu+m.CPU, io+m.IO
	}
	// A child's counters pass to the parent that reaps it, so the sums fall only
	// when a process at the top of the tree ends.
	t.usage.CPU += max(cpu, t.cpuSum) - t.cpuSum
	t.usage.IO += max(io, t.ioSum) - t.ioSum
	t.cpuSum, t.ioSum = cpu, io
	return t.report()
}

// Glance is Measure for memory alone; CPU and I/O stay as last measured. The
// kernel adds those up thread by thread, and a rank has hundreds.
func (t *Tree) Glance() Usage {
	t.update((*member).readMemory)
	t.discover(false, (*member).readMemory)
	return t.report()
}

func (t *Tree) report() Usage {
	t.usage.Processes = t.usage.Processes[:0]
	for _, m := range t.members {
		if !m.Exited() {
			t.usage.Processes = append(t.usage.Processes, m.Process)
		}
	}
	slices.SortFunc(t.usage.Processes, func(a, b Process) int { return cmp.Compare(a.PID, b.PID) })
	return t.usage
}

// Close releases the files that the tree keeps open.
func (t *Tree) Close() {
	for _, m := range t.members {
		m.close()
	}
	t.loadavg.close()
}

// refresh brings the membership up to date from a full listing.
func (t *Tree) refresh() {
	t.update((*member).readState)
	t.discover(true, (*member).readState)
}

// update reads each member, and drops those that are gone.
func (t *Tree) update(read reader) {
	for _, m := range t.members {
		t.readOrDrop(m, read)
	}
}

func (t *Tree) readOrDrop(m *member, read reader) {
	present := read(m, t.buffer)
	if !present || len(t.members) > maxKeptOpen {
		m.close()
	}
	if !present {
		delete(t.members, m.PID)
	}
}

// discover admits new members. Unless thorough, it looks for them only among
// the PIDs handed out since last time.
func (t *Tree) discover(thorough bool, read reader) {
	previous := t.lastPID
	t.lastPID = lastPID(t.loadavg.read(t.buffer))
	t.unlisted++
	if fresh := t.lastPID - previous; thorough || previous == 0 || fresh < 0 || fresh > maxProbes || t.unlisted >= listEvery {
		t.admit(t.list(), read)
		return
	}
	candidates := t.doubtful
	for pid := previous + 1; pid <= t.lastPID; pid++ {
		if t.members[pid] == nil && isProcess(pid) {
			candidates = append(candidates, pid)
		}
	}
	t.admit(candidates, read)
}

// list returns the PIDs that have not been judged, and forgets strangers that are gone.
func (t *Tree) list() []int {
	t.unlisted = 0
	var unjudged []int
	remaining := make(map[int]uint64, len(t.strangers))
	listProcesses(t.buffer, func(pid int, inode uint64) {
		switch {
		case t.members[pid] != nil:
		case t.strangers[pid] == inode:
			remaining[pid] = inode
		default:
			unjudged = append(unjudged, pid)
			t.inodes[pid] = inode
		}
	})
	t.strangers = remaining
	return unjudged
}

func (t *Tree) admit(pids []int, read reader) {
	defer clear(t.inodes)
	candidates := make([]Process, 0, len(pids))
	for _, pid := range pids {
		delete(t.strangers, pid)
		var p Process
		stat := procFile{path: procPath(pid, "stat")}
		if parseStat(stat.read(t.buffer), &p) {
			candidates = append(candidates, p)
		}
		stat.close()
	}
	// Parents start before their children, also when PIDs have wrapped around.
	slices.SortStableFunc(candidates, func(a, b Process) int { return cmp.Compare(a.Start, b.Start) })
	t.doubtful = nil
	var admitted []*member
	for _, p := range candidates {
		verdict := related
		if t.members[p.Parent] == nil {
			verdict = t.judge(p)
		}
		switch verdict {
		case related:
			admitted = append(admitted, t.add(p))
		case unrelated:
			t.strangers[p.PID] = t.inodes[p.PID]
		case undecided:
			t.doubtful = append(t.doubtful, p.PID)
		}
	}
	for _, m := range admitted {
		// One that has gone already stays until the next reading, for its children's sake.
		if read(m, t.buffer); len(t.members) > maxKeptOpen {
			m.close()
		}
	}
}

func (t *Tree) add(p Process) *member {
	t.members[p.PID] = newMember(p)
	return t.members[p.PID]
}
