package proctree

import (
	"os"
	"time"
)

// Stranger reports whether pid was seen to be no part of the workload.
func (t *Tree) Stranger(pid int) bool {
	_, known := t.strangers[pid]
	return known
}

// Bystanders measures the processes that cannot be working for a run that
// began at the given time: older ones, and those of other ordinary users. A
// younger process outside the tree may be a container or remote shell that the
// workload asked a daemon for. It reads every process, so it is slow.
func (t *Tree) Bystanders(began time.Time) []Process {
	uptime, _ := os.ReadFile("/proc/uptime")
	beganTick := (parseUptime(uptime) - time.Since(began)) / clockTick
	self, user := os.Getpid(), uint64(os.Getuid())
	var bystanders []Process
	listProcesses(t.buffer, func(pid int, _ uint64) {
		p, alive := readProcess(pid)
		if !alive || p.Resident == 0 || pid == self || t.members[pid] != nil {
			return
		}
		status := []byte(procText(pid, "status"))
		owner, _ := labelled(status, "\nUid:")
		if int64(p.Start) < int64(beganTick) || (owner != user && owner != 0) {
			parseStatus(status, &p)
			bystanders = append(bystanders, p)
		}
	})
	return bystanders
}

// parseUptime reads "350735.47 234388.90".
func parseUptime(text []byte) time.Duration {
	hundredths, _ := labelled(text, ".")
	return time.Duration(leadingNumber(text))*time.Second + time.Duration(hundredths)*10*time.Millisecond
}
