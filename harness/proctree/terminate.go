package proctree

import (
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// RunDirVariable marks the processes of a run, in their environment.
const RunDirVariable = "UNWAIVE_RUN_DIR"

const (
	// killPatience is long because freeing hundreds of gigabytes of pinned
	// memory is slow. A process that outlasts it is stuck in a driver or mount.
	killPatience  = 2 * time.Minute
	strayPatience = 10 * time.Second
)

// Terminate ends the workload's processes: SIGTERM, and SIGKILL after grace. It
// returns those that would not die.
func (w *Workload) Terminate(grace time.Duration) []Process {
	if w.Settle(0) {
		return nil
	}
	if grace > 0 {
		w.signal(unix.SIGTERM)
		// A stopped process handles no signal until it runs again.
		w.signal(unix.SIGCONT)
		if w.Settle(grace) {
			return nil
		}
	}
	if poll(killPatience, func() bool { w.kill(); return w.gone() || w.beyondReach() }) && len(w.members) == 0 {
		return nil
	}
	return w.Measure().Processes
}

// Settle waits up to patience for the workload to end by itself, and reports
// whether all of it has.
func (w *Workload) Settle(patience time.Duration) bool { return w.settled || poll(patience, w.gone) }

// gone needs a listing that shows no member at all, not even a dead one: that
// one may have forked while the listing was made.
func (w *Workload) gone() bool {
	ended := w.ended()
	w.refresh()
	w.reap()
	w.settled = ended && len(w.members) == 0
	return w.settled
}

// beyondReach reports that all that is left runs as another user, as after sudo.
func (w *Workload) beyondReach() bool {
	for pid := range w.members {
		if unix.Kill(pid, 0) != unix.EPERM {
			return false
		}
	}
	return len(w.members) > 0
}

// kill also signals whole groups, which reaches processes that fork faster than
// they can be listed. No group in the workload's sessions can hold an outsider.
func (w *Workload) kill() {
	for _, m := range w.members {
		if m.group > 1 && m.group != unix.Getpgrp() {
			_ = unix.Kill(-m.group, unix.SIGKILL) // it may have ended already
		}
	}
	w.signal(unix.SIGKILL)
}

func (t *Tree) signal(signal unix.Signal) {
	for pid := range t.members {
		_ = unix.Kill(pid, signal) // it may have ended already
	}
}

// poll reports whether done came true within patience. It asks often at first.
func poll(patience time.Duration, done func() bool) bool {
	deadline := time.Now().Add(patience)
	for pause := 500 * time.Microsecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		left := time.Until(deadline)
		if left <= 0 {
			return false
		}
		time.Sleep(min(pause, left))
	}
	return true
}

// KillStrays kills what a dead supervisor left of a run: the processes whose
// environment names its folder, and their descendants. It returns their number.
func KillStrays(runDir string) int {
	tree := Find(func(pid int) bool { return EnvironmentOf(pid).InRun(runDir) })
	defer tree.Close()
	killed := map[int]bool{}
	poll(strayPatience, func() bool {
		tree.refresh()
		tree.signal(unix.SIGKILL)
		none := true
		for pid, m := range tree.members {
			if !m.Exited() {
				killed[pid], none = true, false
			}
		}
		return none
	})
	return len(killed)
}

// InRun reports whether the environment names the run's folder, by whatever path.
func (e Environment) InRun(runDir string) bool {
	named := e.Get(RunDirVariable)
	if named == "" || filepath.Base(named) != filepath.Base(runDir) {
		return false
	}
	if named == runDir {
		return true
	}
	theirs, theirErr := os.Stat(named)
	ours, ourErr := os.Stat(runDir)
	return theirErr == nil && ourErr == nil && os.SameFile(theirs, ours)
}
