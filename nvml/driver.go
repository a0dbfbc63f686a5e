//go:build linux && cgo

package nvml

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/unwaive/unwaive/harness/record"
)

const (
	libraryName = "libnvidia-ml.so.1"
	// maxGPUs bounds what a confused driver can make us allocate.
	maxGPUs = 256
)

// A status is an NVML error code. go-nvml's own text for it calls
// nvmlErrorString, which may be missing too.
type status gonvml.Return

const (
	errMissing   = status(gonvml.ERROR_FUNCTION_NOT_FOUND)
	errForbidden = status(gonvml.ERROR_NO_PERMISSION)
	errLost      = status(gonvml.ERROR_GPU_IS_LOST)
	errReset     = status(gonvml.ERROR_RESET_REQUIRED)
	errNotFound  = status(gonvml.ERROR_NOT_FOUND)
)

var statusTexts = map[status]string{
	errMissing:                             "missing from this driver",
	errForbidden:                           "no permission",
	errLost:                                "the GPU is lost",
	errReset:                               "the GPU needs a reset",
	errNotFound:                            "not found",
	status(gonvml.ERROR_NOT_SUPPORTED):     "not supported",
	status(gonvml.ERROR_DRIVER_NOT_LOADED): "the NVIDIA kernel driver is not loaded",
	status(gonvml.ERROR_LIB_RM_VERSION_MISMATCH): "the library and the kernel driver are of different versions",
	status(gonvml.ERROR_OPERATING_SYSTEM):        "the operating system denies access to the GPU",
}

func (s status) Error() string {
	if text, known := statusTexts[s]; known {
		return text
	}
	return fmt.Sprintf("NVML error %d", int32(s))
}

func check(code gonvml.Return) error {
	if code == gonvml.SUCCESS {
		return nil
	}
	return status(code)
}

// driver is the child's hold on NVML.
type driver struct {
	marker  *atomic.Uint64
	serial  uint32
	bans    []ban
	library *dl.DynamicLibrary
	symbols map[string]bool
	started bool
	devices map[int]gonvml.Device
	xids    *xidWatch
}

func newDriver(marker *atomic.Uint64, send func(reply)) *driver {
	return &driver{
		marker:  marker,
		library: dl.New(libraryName, dl.RTLD_LAZY|dl.RTLD_GLOBAL),
		symbols: map[string]bool{},
		devices: map[int]gonvml.Device{},
		xids:    &xidWatch{send: send, watched: map[gonvml.Device]int{}},
	}
}

// has reports whether the library has any of the symbols. Calling one that it
// lacks ends the process.
func (d *driver) has(anyOf ...string) bool {
	return slices.ContainsFunc(anyOf, func(symbol string) bool {
		found, known := d.symbols[symbol]
		if !known {
			found = d.library.Lookup(symbol) == nil
			d.symbols[symbol] = found
		}
		return found
	})
}

// guarded makes a call unless it is banned, and marks it as in progress meanwhile.
func (d *driver) guarded(c call, action func() error) error {
	if reason := banReason(d.bans, c); reason != "" {
		return errors.New(reason)
	}
	d.serial++
	d.marker.Store(c.marker(d.serial))
	err := action()
	d.marker.Store(call{}.marker(d.serial))
	return err
}

func (d *driver) answer(asked request) reply {
	d.bans = asked.Bans
	if err := d.guarded(call{everyGPU, queryInit}, d.start); err != nil {
		return reply{Unavailable: err.Error()}
	}
	var answer reply
	if asked.Discover {
		var err error
		if asked.Targets, err = d.listGPUs(); err != nil {
			return reply{Unavailable: "NVML cannot count the GPUs: " + err.Error()}
		}
		answer.Driver = d.version()
		answer.MIG = d.locateMIG(asked.MIG)
	}
	_ = d.guarded(call{everyGPU, queryXids}, func() error { d.xids.flush(); return nil })
	answer.Readings = d.read(asked.Targets, asked.Queries)
	return answer
}

func (d *driver) start() error {
	if d.started {
		return nil
	}
	// go-nvml opens the library too, but keeps the loader's reason to itself.
	if err := d.library.Open(); err != nil {
		return fmt.Errorf("no NVIDIA driver: %w", err)
	}
	err := error(errMissing)
	if d.has("nvmlInit_v2", "nvmlInit") {
		err = check(gonvml.Init())
	}
	if err != nil {
		return fmt.Errorf("NVML cannot start: %w", err)
	}
	d.started = true
	return nil
}

func (d *driver) listGPUs() (targets []target, err error) {
	err = d.guarded(call{everyGPU, queryCount}, func() error {
		if !d.has("nvmlDeviceGetCount_v2", "nvmlDeviceGetCount") {
			return errMissing
		}
		count, code := gonvml.DeviceGetCount()
		for index := range min(count, maxGPUs) {
			targets = append(targets, target{Index: index})
		}
		return check(code)
	})
	return targets, err
}

func (d *driver) version() (version string) {
	if d.has("nvmlSystemGetDriverVersion") {
		_ = d.guarded(call{everyGPU, queryDriver}, func() error {
			return into(&version)(gonvml.SystemGetDriverVersion())
		})
	}
	return version
}

// locateMIG finds the GPU and instance behind each MIG device that exists.
func (d *driver) locateMIG(uuids []string) (found []migDevice) {
	for _, uuid := range uuids {
		_ = d.guarded(call{everyGPU, queryMIG}, func() error {
			if !d.has("nvmlDeviceGetHandleByUUID") || !d.has("nvmlDeviceGetDeviceHandleFromMigDeviceHandle") ||
				!d.has("nvmlDeviceGetGpuInstanceId") || !d.has("nvmlDeviceGetUUID") {
				return errMissing
			}
			slice, code := gonvml.DeviceGetHandleByUUID(uuid)
			if err := check(code); err != nil {
				return err
			}
			parent, code := slice.GetDeviceHandleFromMigDeviceHandle()
			if err := check(code); err != nil {
				return err
			}
			parentUUID, uuidCode := parent.GetUUID()
			instance, code := slice.GetGpuInstanceId()
			if err := errors.Join(check(uuidCode), check(code)); err != nil {
				return err
			}
			found = append(found, migDevice{UUID: uuid, ParentUUID: parentUUID, Instance: uint32(instance)})
			return nil
		})
	}
	return found
}

// read puts each query to all GPUs before the next query, so that a query
// which fails everywhere is banned before any GPU is.
func (d *driver) read(targets []target, queries []query) []reading {
	readings := make([]reading, len(targets))
	for i, gpu := range targets {
		readings[i].GPUSample = record.GPUSample{Index: gpu.Index}
		if d.devices[gpu.Index] == nil {
			err := d.guarded(call{gpu.Index, queryHandle}, func() error { return d.open(gpu) })
			readings[i].Forbidden = errors.Is(err, errForbidden)
			readings[i].note(queryHandle, err)
		}
	}
	for _, q := range queries {
		for i, gpu := range targets {
			if device := d.devices[gpu.Index]; device != nil {
				readings[i].note(q, d.guarded(call{gpu.Index, q}, func() error { return d.figure(q, device, &readings[i]) }))
			}
		}
	}
	return readings
}

func (r *reading) note(q query, err error) {
	if errors.Is(err, errLost) || errors.Is(err, errReset) {
		r.Lost = err.Error()
	}
	if err != nil {
		r.setUnread(q, err.Error())
	}
}

func (d *driver) open(gpu target) error {
	if !d.has("nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex") {
		return errMissing
	}
	device, code := gonvml.DeviceGetHandleByIndex(gpu.Index)
	if gpu.UUID != "" && (code == gonvml.ERROR_INVALID_ARGUMENT || (code == gonvml.SUCCESS && isAnother(device, gpu.UUID))) {
		if !d.has("nvmlDeviceGetHandleByUUID") {
			return errNotFound
		}
		if device, code = gonvml.DeviceGetHandleByUUID(gpu.UUID); code == gonvml.ERROR_NOT_FOUND {
			return errLost
		}
	}
	if code == gonvml.SUCCESS {
		d.devices[gpu.Index] = device
	}
	return check(code)
}

func isAnother(device gonvml.Device, uuid string) bool {
	actual, code := device.GetUUID()
	return code == gonvml.SUCCESS && actual != uuid
}
