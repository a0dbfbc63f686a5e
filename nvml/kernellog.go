package nvml

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"syscall"
)

// maxKernelRecords ends a read of a log that grows as fast as it is read.
const maxKernelRecords = 1 << 16

// The kernel's line for an NVLink 5 Xid says whether it is fatal; NVML does not.
//
//	NVRM: Xid (PCI:0008:01:00): 145, RLW_REMAP Fatal XC0 i0 Link 03 (0x...)
var fatalXidLine = regexp.MustCompile(`NVRM: Xid \(PCI:([0-9a-f:]+)\): (\d+),.* Fatal +XC`)

type loggedXid struct {
	bus string
	xid uint64
}

// kernelLog follows /dev/kmsg. Where only root may read it, nothing is fatal.
type kernelLog struct {
	// descriptor is raw because an os.File would wait for the next record.
	descriptor int
	fatal      map[loggedXid]bool
}

func openKernelLog(path string) *kernelLog {
	descriptor, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		descriptor = -1
	}
	log := &kernelLog{descriptor: descriptor, fatal: map[loggedXid]bool{}}
	log.forget()
	return log
}

// forget drops everything logged so far.
func (l *kernelLog) forget() {
	_, _ = syscall.Seek(l.descriptor, 0, io.SeekEnd) // if this fails, so do reads
	clear(l.fatal)
}

// callsFatal reports whether the Xid was logged as fatal since the last forget.
func (l *kernelLog) callsFatal(bus string, xid uint64) bool {
	buffer := make([]byte, 8192) // the kernel's longest record
	for range maxKernelRecords {
		size, err := syscall.Read(l.descriptor, buffer)
		if errors.Is(err, syscall.EPIPE) { // records were overwritten; the next read resumes
			continue
		}
		if size <= 0 {
			break
		}
		for line := range bytes.Lines(buffer[:size]) {
			if match := fatalXidLine.FindSubmatch(line); match != nil {
				number, _ := strconv.ParseUint(string(match[2]), 10, 64) // too large is no Xid of ours
				l.fatal[loggedXid{string(match[1]), number}] = true
			}
		}
	}
	return l.fatal[loggedXid{bus, xid}]
}

func (l *kernelLog) close() {
	_ = syscall.Close(l.descriptor) // only read
	l.descriptor = -1
}
