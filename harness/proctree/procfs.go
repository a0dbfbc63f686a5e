package proctree

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// procFile is a file under /proc that is read again and again. Kept open, it
// costs a third as much, and cannot come to mean a later process with the same PID.
type procFile struct {
	path string
	fd   int
	open bool
}

// read is nil when the process is gone or the file is not ours to read.
func (f *procFile) read(buffer []byte) []byte {
	if !f.open {
		fd, err := unix.Open(f.path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil
		}
		f.fd, f.open = fd, true
	}
	for {
		n, err := unix.Pread(f.fd, buffer, 0)
		if err == nil {
			return buffer[:n]
		}
		if err != unix.EINTR {
			return nil
		}
	}
}

func (f *procFile) close() {
	if f.open {
		_ = unix.Close(f.fd) // only read
		f.open = false
	}
}

// listProcesses calls visit for each process, with the inode of its folder. A
// process that reuses a PID has a new inode, which os.ReadDir would not show.
func listProcesses(buffer []byte, visit func(pid int, inode uint64)) {
	fd, err := unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd) //nolint:errcheck // only read
	for {
		n, err := unix.ReadDirent(fd, buffer)
		if err == unix.EINTR {
			continue
		}
		if err != nil || n <= 0 {
			return
		}
		// Each entry is a linux_dirent64; see getdents(2).
		const lengthAt, nameAt = 16, 19
		for entries := buffer[:n]; len(entries) > nameAt; {
			if pid := leadingNumber(entries[nameAt:]); pid > 0 {
				visit(int(pid), binary.NativeEndian.Uint64(entries))
			}
			entries = entries[binary.NativeEndian.Uint16(entries[lengthAt:]):]
		}
	}
}

// lastPID reads the PID most recently handed out from /proc/loadavg. It is 0
// where the kernel does not say.
func lastPID(loadavg []byte) int {
	return int(leadingNumber(loadavg[bytes.LastIndexByte(loadavg, ' ')+1:]))
}
