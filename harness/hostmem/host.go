package hostmem

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/shirou/gopsutil/v3/common"
	"github.com/shirou/gopsutil/v3/mem"
)

// host reads a machine's memory. On Grace in NUMA mode the GPUs' HBM is system
// memory in nodes without CPUs, so /proc/meminfo looks healthy while the CPUs'
// memory is exhausted; there, only the nodes with CPUs count.
type host struct {
	root  string
	procs context.Context
	// cpuNodes lists their meminfo files, and is empty if all memory has CPUs.
	cpuNodes []string
	// gpuMemory is the size of the other nodes.
	gpuMemory uint64
}

type hostReading struct {
	total, available       uint64
	shared, swap           uint64
	commitLimit, committed uint64
}

func openHost(root string) *host {
	h := &host{root: root, procs: context.WithValue(context.Background(), common.EnvKey, common.EnvMap{common.HostProcEnvKey: root + "/proc"})}
	nodes, _ := filepath.Glob(root + "/sys/devices/system/node/node[0-9]*")
	if len(nodes) < 2 {
		return h
	}
	for _, node := range nodes {
		if strings.TrimSpace(readText(node+"/cpulist")) != "" {
			h.cpuNodes = append(h.cpuNodes, node+"/meminfo")
		} else {
			h.gpuMemory += sumOf(readText(node+"/meminfo"), "MemTotal:") << 10
		}
	}
	if h.gpuMemory == 0 || len(h.cpuNodes) == 0 {
		h.cpuNodes, h.gpuMemory = nil, 0
	}
	return h
}

func (h *host) read() (hostReading, bool) {
	all, err := mem.VirtualMemoryWithContext(h.procs)
	if err != nil || all.Total == 0 {
		return hostReading{}, false
	}
	reading := hostReading{
		total: all.Total, available: all.Available, shared: all.Shared, swap: all.SwapTotal,
		commitLimit: all.CommitLimit, committed: all.CommittedAS,
	}
	if len(h.cpuNodes) > 0 {
		reading.total, reading.available = 0, 0
		for _, file := range h.cpuNodes {
			text := readText(file)
			reading.total += sumOf(text, "MemTotal:") << 10
			// A node has no MemAvailable; these are its parts.
			reading.available += sumOf(text, "MemFree:", "Active(file):", "Inactive(file):", "SReclaimable:") << 10
		}
	}
	reading.available = min(reading.available, reading.total)
	return reading, reading.total > 0
}

// kills counts the OOM kills of the whole host, in any cgroup, since boot.
func (h *host) kills() (uint64, bool) { return counter(readText(h.root+"/proc/vmstat"), "oom_kill") }

func (h *host) setting(name string) *uint64 {
	if value, ok := readNumber(h.root + "/proc/sys/vm/" + name); ok {
		return &value
	}
	return nil
}
