package hostmem

import "golang.org/x/sys/unix"

func limitData(pid int, bytes uint64) error {
	var old unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_DATA, nil, &old); err != nil {
		return err
	}
	return unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: min(bytes, old.Cur), Max: min(bytes, old.Max)}, nil)
}
