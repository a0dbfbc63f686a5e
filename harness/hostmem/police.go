package hostmem

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/unwaive/unwaive/harness/record"
)

// policing stands in for a cgroup where there is only an rlimit, which binds
// each process alone and ignores shared memory.
type policing struct {
	exceeded bool
	// exact is the last proportional sum, which holds until recount.
	exact   uint64
	recount time.Time
}

// police corrects a sum that is over the limit for pages counted twice, as
// after a fork, and notes if it is over the limit still.
func (m *Monitor) police(held uint64, moment Moment) uint64 {
	if held <= m.options.Limit || m.policing.exceeded {
		return held
	}
	if moment.Time.Before(m.policing.recount) {
		return m.policing.exact
	}
	began := time.Now()
	m.policing.exact = 0
	for _, p := range moment.Processes {
		m.policing.exact += p.Proportional()
	}
	// The count is slow, and may take only a small share of the time.
	m.policing.recount = moment.Time.Add(50 * time.Since(began))
	if m.policing.exact > m.options.Limit {
		m.policing.exceeded = true
		text := fmt.Sprintf("the run's processes held %s, over the limit of %s, and were killed", humanize.IBytes(m.policing.exact), humanize.IBytes(m.options.Limit))
		m.summary.Kills = append(m.summary.Kills, record.OOMKill{
			Evidence: record.Evidence{File: "/proc/*/smaps_rollup", Text: text}, Phase: moment.Phase, BySupervisor: true,
		})
	}
	return m.policing.exact
}

// Exceeded reports that the workload has passed a limit that the kernel does
// not hold it to. The caller must then kill it.
func (m *Monitor) Exceeded() bool { return m.policing.exceeded }
