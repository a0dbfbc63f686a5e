package proctree

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/unwaive/unwaive/harness/record"
)

// hostPIDNamespace is the kernel's fixed name for the first PID namespace.
const hostPIDNamespace = "pid:[4026531836]"

// Self identifies the calling process.
func Self() record.Owner {
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	self, _ := readProcess(os.Getpid())
	return record.Owner{
		Host:         host,
		BootID:       strings.TrimSpace(string(boot)),
		PIDNamespace: pidNamespace(),
		PID:          os.Getpid(),
		PIDStart:     self.Start,
	}
}

func pidNamespace() string {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return namespace
}

// SeesHostPIDs reports whether PIDs mean here what they mean in the kernel's log.
func SeesHostPIDs() bool { return pidNamespace() == hostPIDNamespace }

// Dead reports whether owner is proven to have ended. Of a process on another
// host, or in another container, nothing can be proven from here.
func Dead(owner record.Owner) bool {
	self := Self()
	switch {
	case owner.Host != self.Host || owner.BootID == "" || self.BootID == "" || owner.PID <= 0:
		return false
	case owner.BootID != self.BootID:
		// The host has restarted, unless the name is one that many machines bear.
		return self.Host != "" && !strings.HasPrefix(self.Host, "localhost")
	case owner.PIDNamespace != self.PIDNamespace:
		return false
	}
	if p, visible := readProcess(owner.PID); visible {
		return p.Exited() || (owner.PIDStart != 0 && p.Start != owner.PIDStart)
	}
	// /proc may hide other users' processes; a signal does not.
	return unix.Kill(owner.PID, 0) == unix.ESRCH
}
