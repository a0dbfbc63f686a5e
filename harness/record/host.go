package record

// HostSample is one reading of a host's memory, in bytes.
type HostSample struct {
	// Available leaves out GPU memory that the kernel shows as host memory.
	Available *uint64 `json:"available,omitempty"`
	// Workload is the run's own use, without reclaimable page cache.
	Workload *uint64 `json:"workload,omitempty"`
}

// HostMemory sums up a host's memory over one run, in bytes.
type HostMemory struct {
	// Total leaves out GPU memory that the kernel shows as host memory.
	Total *uint64 `json:"total,omitempty"`
	// Limit is the most that the workload could have used; LimitKind says what
	// set it: "cgroup", "rlimit" or "host".
	Limit     *uint64 `json:"limit,omitempty"`
	LimitKind string  `json:"limit_kind,omitempty"`
	// Peak is the workload's highest use.
	Peak *uint64 `json:"peak,omitempty"`
	// Headroom is the share of Limit, 0 to 1, still free at the tightest moment.
	Headroom *float64 `json:"headroom,omitempty"`
	// Largest lists the workload's biggest processes at the peak.
	Largest []Process `json:"largest,omitempty"`
}

// Process is a process of the workload.
type Process struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`
	Bytes uint64 `json:"bytes"`
}

// Fault says who caused a host OOM.
type Fault string

// The faults.
const (
	WorkloadFault Fault = "workload"
	HostFault     Fault = "host"
	UnknownFault  Fault = "unknown"
)

// OOM explains a host OOM.
type OOM struct {
	Fault Fault  `json:"fault"`
	Node  string `json:"node,omitempty"`
	Phase string `json:"phase,omitempty"`
	// Summary is one line for people, with the figures that decided the fault.
	Summary string `json:"summary"`
}
