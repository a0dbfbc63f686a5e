package nvml

import (
	"bytes"
	"errors"
	"fmt"
	"syscall"
)

// maxKernelRecords ends the search in a log that grows as fast as it is read.
const maxKernelRecords = 1 << 18

// loggedAsFatal reports whether the kernel's latest line for an NVLink 5 Xid on
// one GPU calls it fatal, which NVML does not tell:
//
//	NVRM: Xid (PCI:0008:01:00): 145, RLW_REMAP Fatal XC0 i0 Link 03 (0x...)
//
// Where only root may read the log, the answer is no.
func loggedAsFatal(path, bus string, xid uint64) bool {
	// An os.File would wait for the next record instead of reporting the end.
	descriptor, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(descriptor) }()
	heading := fmt.Appendf(nil, "Xid (PCI:%s): %d,", bus, xid)
	buffer := make([]byte, 8192) // the kernel's longest record
	fatal := false
	for range maxKernelRecords {
		size, err := syscall.Read(descriptor, buffer)
		if errors.Is(err, syscall.EPIPE) { // records were overwritten; the next read resumes
			continue
		}
		if size <= 0 {
			break
		}
		for line := range bytes.Lines(buffer[:size]) {
			if _, rest, found := bytes.Cut(line, heading); found {
				fatal = bytes.Contains(rest, []byte(" Fatal "))
			}
		}
	}
	return fatal
}
