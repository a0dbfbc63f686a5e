package agent

import (
	"time"

	"github.com/unwaive/unwaive/harness/proctree"
)

const (
	defaultInterval = time.Second
	firstLook       = 10 * time.Millisecond
)

// pace times the readings. A sample is due once an interval; memory alone is
// read more often while the run is young, or close to a limit.
type pace struct {
	began    time.Time
	interval time.Duration
	due      time.Time
	// CPU and I/O serve only to find hangs, so a long hang limit lets them be read
	// less often: once every activityEvery, next at activityDue.
	activityEvery time.Duration
	activityDue   time.Time
}

func newPace(interval, hangTimeout time.Duration) *pace {
	if interval <= 0 {
		interval = defaultInterval
	}
	if hangTimeout > 0 {
		interval = min(interval, hangTimeout/4)
	}
	now := time.Now()
	return &pace{began: now, interval: max(interval, firstLook), due: now.Add(firstLook), activityEvery: min(hangTimeout/16, 10*interval)}
}

// sampleDue reports whether this reading is to be a sample.
func (p *pace) sampleDue(now time.Time) bool {
	if now.Before(p.due) {
		return false
	}
	p.due = p.due.Add(p.interval)
	// Samples missed while the process was held up are not made good.
	if !p.due.After(now) {
		p.due = now.Add(p.interval)
	}
	return true
}

// processes is a proctree.Tree or a proctree.Workload.
type processes interface {
	Measure() proctree.Usage
	Glance() proctree.Usage
}

func read(tree processes, fully bool) proctree.Usage {
	if fully {
		return tree.Measure()
	}
	return tree.Glance()
}

// activityIsDue reports whether this sample is to read CPU and I/O.
func (p *pace) activityIsDue(now time.Time) bool {
	if now.Before(p.activityDue) {
		return false
	}
	p.activityDue = now.Add(p.activityEvery)
	return true
}

// pause is the time to the next reading, given how long memory can go unwatched.
func (p *pace) pause(patience time.Duration) time.Duration {
	return min(time.Until(p.due), patience, max(firstLook, time.Since(p.began)/2))
}
