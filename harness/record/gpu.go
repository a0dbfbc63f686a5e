package record

import "time"

// Inventory lists a host's visible GPUs.
type Inventory struct {
	Driver string `json:"driver,omitempty"`
	GPUs   []GPU  `json:"gpus,omitempty"`
	// Unavailable says why no GPU could be monitored.
	Unavailable string `json:"unavailable,omitempty"`
}

// GPU identifies one device.
type GPU struct {
	Index       int     `json:"index"`
	Name        string  `json:"name"`
	UUID        string  `json:"uuid,omitempty"`
	MemoryTotal *uint64 `json:"memory_total,omitempty"`
}

// GPUSample is one reading of one GPU.
type GPUSample struct {
	Index      int     `json:"index"`
	MemoryUsed *uint64 `json:"memory_used,omitempty"`
	// Utilization is the percentage of time that a kernel ran, and
	// MemoryUtilization that memory was read or written.
	Utilization       *uint32 `json:"utilization,omitempty"`
	MemoryUtilization *uint32 `json:"memory_utilization,omitempty"`
	PowerMilliwatts   *uint32 `json:"power_mw,omitempty"`
	SMClockMHz        *uint32 `json:"sm_clock_mhz,omitempty"`
	MemoryClockMHz    *uint32 `json:"memory_clock_mhz,omitempty"`
}

// GPUReport sums up a host's GPUs over one run.
type GPUReport struct {
	Driver      string     `json:"driver,omitempty"`
	Unavailable string     `json:"unavailable,omitempty"`
	GPUs        []GPUUsage `json:"gpus,omitempty"`
	// Faults are the hardware Xids and lost GPUs seen after the run began.
	Faults []GPUEvent `json:"faults,omitempty"`
	// Warnings are one line each: memory held before the start, processes left
	// afterwards, ECC errors, figures that could not be read.
	Warnings []string `json:"warnings,omitempty"`
}

// GPUUsage sums up one GPU over one run.
type GPUUsage struct {
	GPU
	MemoryPeak *uint64 `json:"memory_peak,omitempty"`
	// Slowdowns names the throttle reasons seen that taint a throughput figure.
	Slowdowns []string `json:"slowdowns,omitempty"`
	// Xids holds every Xid event, whoever was at fault.
	Xids []GPUEvent `json:"xids,omitempty"`
}

// GPUEvent is an Xid, or the loss of a GPU.
type GPUEvent struct {
	Time time.Time `json:"time"`
	GPU  int       `json:"gpu"`
	// Xid is 0 for a GPU that stopped answering.
	Xid uint64 `json:"xid,omitempty"`
	// Application marks an Xid that the workload's own code causes.
	Application bool `json:"application,omitempty"`
	// Text describes the event without naming the GPU or the time.
	Text string `json:"text"`
}
