//go:build linux && cgo

package nvml

import (
	"sync"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// maxXidsPerFlush ends a flush in a storm of Xids; the rest stay queued. One
// faulting kernel can raise an Xid 13 for each of its hundreds of warps.
const maxXidsPerFlush = 4096

// xidWatch collects the Xids that the driver queues between requests.
type xidWatch struct {
	send func(reply)
	// mutex guards the fields below, never an NVML call: the last flush runs
	// beside a call that may be blocked.
	mutex   sync.Mutex
	set     gonvml.EventSet
	watched map[gonvml.Device]int
}

// watchXids subscribes to a GPU's Xids, once.
func (d *driver) watchXids(device gonvml.Device, index int) error {
	w := d.xids
	if _, watching := w.watched[device]; watching {
		return nil
	}
	if !d.has("nvmlEventSetCreate") || !d.has("nvmlDeviceRegisterEvents") {
		return errMissing
	}
	set := w.set
	if set == nil {
		if err := into(&set)(gonvml.EventSetCreate()); err != nil {
			return err
		}
	}
	// With one event type, NVML's refusal says all that asking first would.
	err := check(device.RegisterEvents(gonvml.EventTypeXidCriticalError, set))
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.set = set
	if err == nil {
		w.watched[device] = index
	}
	return err
}

// flush sends the queued Xids of the watched GPUs, without waiting for more.
func (w *xidWatch) flush() {
	w.mutex.Lock()
	set, idle := w.set, len(w.watched) == 0
	w.mutex.Unlock()
	if idle {
		return
	}
	for range maxXidsPerFlush {
		event, code := set.Wait(0) // as NVIDIA's DCGM polls
		if code != gonvml.SUCCESS {
			return
		}
		w.mutex.Lock()
		index, ours := w.watched[event.Device]
		w.mutex.Unlock()
		if ours && event.EventType&gonvml.EventTypeXidCriticalError != 0 {
			w.send(reply{Xid: &xidEvent{GPU: index, Xid: event.EventData, Instance: event.GpuInstanceId}})
		}
	}
}
