package hostmem

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/record"
)

const (
	namedProcesses = 5
	// censusEvery spaces out the costly look at who else holds a full pool.
	censusEvery = 30 * time.Second
)

// pool follows one store of memory that can run out.
type pool struct {
	record.MemoryPool
	// group is set for a pool of kind CgroupLimit.
	group cgroup
	used  uint64
	// shortages is each cgroup's counter when it was last read.
	shortages map[string]uint64
	shortAt   time.Time
	countedAt time.Time
}

func (p *pool) free() uint64 { return minus(p.Size, p.used) }

func (p *pool) nearlyFull() bool { return p.free() <= p.Size/10 }

// measure keeps the last figure when the cgroup has gone.
func (p *pool) measure(host hostReading) {
	switch p.Kind {
	case record.HostLimit:
		p.used = host.total - host.available
	case record.CommitLimit:
		p.used = host.committed
	default:
		if used, ok := p.group.used(); ok {
			p.used = used
		}
	}
}

// noteShortage reads whether the limit was reached. A job's steps have limits
// of their own, which version 1 does not report to the job.
func (p *pool) noteShortage(now time.Time) {
	if p.Kind != record.CgroupLimit {
		return
	}
	groups := []cgroup{p.group}
	if p.Own && !p.group.v2 {
		groups = p.group.family()
	}
	first := p.shortages == nil
	if first {
		p.shortages = map[string]uint64{}
	}
	for _, group := range groups {
		if count := group.shortages(p.Own); count > p.shortages[group.name] {
			p.shortages[group.name] = count
			if !first {
				p.shortAt = now
			}
		}
	}
}

// countOthers records what the processes that cannot be the workload's hold of the pool.
func (p *pool) countOthers(root string, bystanders []proctree.Process) {
	var inPool []proctree.Process
	var held uint64
	for _, other := range bystanders {
		if p.Kind == record.CgroupLimit && !within(cgroupOf(root, other.PID), p.group.name) {
			continue
		}
		// Shared memory would be counted for each process that maps it.
		other.Shared = 0
		inPool = append(inPool, other)
		held += other.Private
	}
	if held > p.Others {
		p.Others, p.LargestOthers = held, largest(inPool)
	}
}

func cgroupOf(root string, pid int) string {
	name, _ := cgroupName(readText(root + "/proc/" + strconv.Itoa(pid) + "/cgroup"))
	return name
}

func largest(processes []proctree.Process) []record.Process {
	named := make([]record.Process, 0, len(processes))
	for _, p := range processes {
		if p.Held() > 0 {
			named = append(named, record.Process{PID: p.PID, Name: p.Name, Bytes: p.Held()})
		}
	}
	return biggestFirst(named)
}

func biggestFirst(named []record.Process) []record.Process {
	slices.SortStableFunc(named, func(a, b record.Process) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return slices.Clone(named[:min(len(named), namedProcesses)])
}
