package proctree

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func adoptOrphans() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("this kernel does not let unwaive adopt a workload's orphans: %w", err)
	}
	return nil
}

// isProcess tells a process from a thread, which also has a folder under /proc,
// though an unlisted one. Signal 0 is not delivered.
func isProcess(pid int) bool { return unix.Tgkill(pid, pid, 0) != unix.ESRCH }
