package nvml

import (
	"fmt"
	"time"

	"github.com/unwaive/unwaive/harness/record"
)

// xidKind says who is at fault for an Xid.
type xidKind int

const (
	// xidUnproven is informational, a consequence, disputed or unknown. It
	// excuses nothing, since voiding a failure takes positive evidence.
	xidUnproven xidKind = iota
	xidApplication
	xidHardware
	// xidNVLink is hardware's fault if the kernel's line calls it fatal.
	xidNVLink
)

// xidCatalogue follows NVIDIA's Xid catalogue and its Kubernetes device plugin.
var xidCatalogue = map[uint64]struct {
	kind    xidKind
	meaning string
}{
	11:  {xidApplication, "invalid push buffer stream"},
	13:  {xidApplication, "graphics engine exception"},
	31:  {xidApplication, "GPU memory page fault"},
	32:  {xidApplication, "corrupted push buffer stream"},
	43:  {xidApplication, "GPU stopped processing"},
	68:  {xidApplication, "video decoder exception"},
	69:  {xidApplication, "graphics engine class error"},
	48:  {xidHardware, "double-bit ECC error"},
	62:  {xidHardware, "internal micro-controller halt"},
	64:  {xidHardware, "memory row remapping failed"},
	74:  {xidHardware, "NVLink error"},
	79:  {xidHardware, "GPU has fallen off the bus"},
	94:  {xidHardware, "contained memory error"},
	95:  {xidHardware, "uncontained memory error"},
	119: {xidHardware, "GSP RPC timeout"},
	120: {xidHardware, "GSP error"},
	140: {xidHardware, "unrecovered ECC error"},
	143: {xidHardware, "GPU initialisation error"},
	144: {xidNVLink, "NVLink SAW error"},
	145: {xidNVLink, "NVLink RLW error"},
	146: {xidNVLink, "NVLink TLW error"},
	147: {xidNVLink, "NVLink TREX error"},
	148: {xidNVLink, "NVLink power control error"},
	149: {xidNVLink, "NVLink NETIR error"},
	150: {xidNVLink, "NVLink MSE error"},
	45:  {xidUnproven, "clean-up after an earlier error or a killed process"},
	63:  {xidUnproven, "memory row remapped"},
	92:  {xidUnproven, "high single-bit ECC error rate"},
	109: {xidUnproven, "context switch timeout"},
	121: {xidUnproven, "corrected C2C link error"},
	154: {xidUnproven, "GPU recovery action changed"},
}

// seenXid is an Xid and whether it is a hardware fault.
type seenXid struct {
	record.GPUEvent
	fault bool
}

func explainXid(event xidEvent, now time.Time, loggedAsFatal func() bool) seenXid {
	entry, known := xidCatalogue[event.Xid]
	seen := seenXid{
		GPUEvent: record.GPUEvent{
			Time: now, GPU: event.GPU, Xid: event.Xid,
			Application: entry.kind == xidApplication,
			Text:        fmt.Sprintf("Xid %d", event.Xid),
		},
		fault: entry.kind == xidHardware,
	}
	if known {
		seen.Text += ": " + entry.meaning
	}
	if entry.kind == xidNVLink {
		if seen.fault = loggedAsFatal(); seen.fault {
			seen.Text += ", fatal"
		}
	}
	return seen
}

// xidLog keeps the first of each Xid on each GPU, so a storm cannot grow it.
type xidLog []seenXid

func (l *xidLog) add(seen seenXid) {
	for i, earlier := range *l {
		if earlier.GPU == seen.GPU && earlier.Xid == seen.Xid && earlier.fault == seen.fault {
			(*l)[i].Repeats++
			return
		}
	}
	*l = append(*l, seen)
}
