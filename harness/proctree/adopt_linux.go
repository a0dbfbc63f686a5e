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
