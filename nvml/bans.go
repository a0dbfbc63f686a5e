package nvml

import "time"

const (
	// A ban ends, because a healthy driver also stalls now and then, as when it
	// frees a large process. Each repeat makes it four times as long.
	firstBan   = time.Minute
	longestBan = time.Hour
	// Every offence costs a restart, so a pattern is banned as a whole: a query
	// that failed on this many GPUs, or a GPU that failed this many queries.
	gpusToBanQuery  = 2
	queriesToBanGPU = 3
)

// A ban keeps the child from a call that blocked or killed its predecessor.
type ban struct {
	Call   call
	Reason string
}

// banReason returns why c must not be made, or "".
func banReason(bans []ban, c call) string {
	for _, b := range bans {
		sameGPU := b.Call.GPU == c.GPU || b.Call.GPU == everyGPU
		// Xids matter most on a GPU that answers nothing else.
		sameQuery := b.Call.Query == c.Query || (b.Call.Query == everyQuery && c.Query >= queryMemory)
		if sameGPU && sameQuery {
			return b.Reason
		}
	}
	return ""
}

type sentence struct {
	reason string
	length time.Duration
	until  time.Time
}

// banList remembers every call that has misbehaved.
type banList map[call]sentence

func (l banList) active(now time.Time) []ban {
	var bans []ban
	for c, s := range l {
		if now.Before(s.until) {
			bans = append(bans, ban{Call: c, Reason: s.reason})
		}
	}
	return bans
}

// add bans the offender, and its query or its GPU where there is a pattern.
func (l banList) add(offender call, reason string, now time.Time) {
	l.extend(offender, reason, now)
	if offender.GPU == everyGPU || offender.Query == queryHandle {
		return
	}
	var gpus, queries int
	for _, b := range l.active(now) {
		if b.Call.GPU != everyGPU && b.Call.Query == offender.Query {
			gpus++
		}
		if b.Call.GPU == offender.GPU && !now.Before(l[call{everyGPU, b.Call.Query}].until) {
			queries++
		}
	}
	switch {
	case gpus >= gpusToBanQuery:
		l.extend(call{everyGPU, offender.Query}, reason, now)
	case queries >= queriesToBanGPU:
		l.extend(call{offender.GPU, everyQuery}, reason, now)
	}
}

func (l banList) extend(c call, reason string, now time.Time) {
	length := min(max(4*l[c].length, firstBan), longestBan)
	l[c] = sentence{reason: reason, length: length, until: now.Add(length)}
}
