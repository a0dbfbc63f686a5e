package hostmem

import (
	"slices"
	"time"

	"github.com/unwaive/unwaive/harness/record"
)

// noteKill records a kill, and what it tells of the moment between two readings.
func (m *Monitor) noteKill(k kill, moment Moment) {
	const maxKills = 16
	if len(m.summary.Kills) < maxKills {
		m.summary.Kills = append(m.summary.Kills, record.OOMKill{Evidence: k.evidence, Phase: moment.Phase})
	}
	held := max(m.workload, k.victim.held)
	sharedAndShort := func(p *pool) bool { return !p.Own && (p.UsedPeak >= p.Size-p.Size/10 || !p.shortAt.IsZero()) }
	for _, p := range m.pools {
		ranOut := moment.Time.Sub(p.shortAt) <= m.witness.window()
		// Some kernels count only the first time that a version 1 limit is reached.
		if p.Own && !p.group.v2 && !p.shortAt.IsZero() && !slices.ContainsFunc(m.pools, sharedAndShort) {
			ranOut = true
		}
		if k.victim.placed {
			ranOut = p.Path == k.victim.full || (p.Own && within(k.victim.full, p.Path))
		}
		if !ranOut || p.Kind == record.CommitLimit {
			continue
		}
		p.RanOut = true
		if m.made != nil && p.group == *m.made {
			// The kernel kills only once it has reclaimed all that it can.
			held, p.UsedPeak, p.WorkloadAtPeak = max(held, p.Size), p.Size, p.Size
		}
		p.countedAt = time.Time{}
		m.census(p, moment)
	}
	if held > m.peak {
		m.observed, m.peak, m.summary.PeakPhase = true, held, moment.Phase
	}
	if v := k.victim; v.name != "" {
		others := slices.DeleteFunc(slices.Clone(m.summary.Largest), func(p record.Process) bool { return p.PID == v.pid && p.Bytes <= v.held })
		if !slices.ContainsFunc(others, func(p record.Process) bool { return p.PID == v.pid }) {
			m.summary.Largest = biggestFirst(append(others, record.Process{PID: v.pid, Name: v.name, Bytes: v.held}))
		}
	}
}
