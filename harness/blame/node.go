package blame

import (
	"fmt"
	"slices"

	"github.com/unwaive/unwaive/harness/record"
)

// Shares of a pool's size.
const (
	// fullShare in use makes a pool one that may have run out.
	fullShare = 0.90
	// filledShare held by the workload makes the fault its own, whoever has the rest.
	filledShare = 0.75
	// majorShare is what either side must hold to be blamed for a full pool.
	majorShare = 0.50
)

// judgeNode says whose fault it was if memory ran out on this node.
func judgeNode(node record.Node, phase string) record.OOM {
	host := node.Host
	if phase == "" {
		phase = host.PeakPhase
	}
	conclude := func(fault record.Fault, summary string) record.OOM {
		return record.OOM{Fault: fault, Node: node.Name, Phase: phase, Summary: summary}
	}
	reached := func(limit string) record.OOM {
		return conclude(record.WorkloadFault, fmt.Sprintf("the workload reached %s on %s%s%s", limit, node.Name, during(phase), workloadFigures(host)))
	}
	policed := slices.ContainsFunc(host.Kills, func(kill record.OOMKill) bool { return kill.BySupervisor })
	// An rlimit refuses memory and kills nobody.
	if limit := resourceLimit(host); limit > 0 && (policed || len(host.Kills) == 0) {
		return reached("its rlimit of " + size(limit))
	}
	full := fullPools(host)
	peak := peakOf(host)
	for _, pool := range full {
		if pool.Own || (pool.Kind != record.CommitLimit && share(peak, pool) >= majorShare && peak >= 2*heldByOthers(pool)) {
			return reached(limitName(pool))
		}
	}
	for _, pool := range slices.Concat(full, host.Pools) {
		if pool.Kind != record.CommitLimit && share(peak, pool) >= filledShare {
			return reached(limitName(pool))
		}
	}
	for _, pool := range full {
		if others := heldByOthers(pool); share(others, pool) >= majorShare && others > peak {
			return conclude(record.HostFault, hostSummary(node, pool, others))
		}
	}
	return conclude(record.UnknownFault, unknownSummary(node, phase))
}

// resourceLimit is the rlimit on the workload's memory, or 0 if it has none
// that is smaller than the host. Slurm copies the submitter's to the job.
func resourceLimit(host record.HostMemory) uint64 {
	var limits []uint64
	if host.LimitKind == record.ResourceLimit && host.Limit != nil {
		limits = append(limits, *host.Limit)
	}
	if host.Settings != nil && host.Total != nil {
		for _, inherited := range []*uint64{host.Settings.AddressSpace, host.Settings.Data} {
			if inherited != nil && *inherited < *host.Total {
				limits = append(limits, *inherited)
			}
		}
	}
	if len(limits) == 0 {
		return 0
	}
	return slices.Min(limits)
}

// fullPools returns those that the kernel found full or, failing that, that the readings did.
func fullPools(host record.HostMemory) []record.MemoryPool {
	var ranOut, nearly []record.MemoryPool
	for _, pool := range host.Pools {
		// Strict overcommit refuses memory and kills nobody.
		explains := pool.Kind != record.CommitLimit || len(host.Kills) == 0
		switch {
		case pool.RanOut:
			ranOut = append(ranOut, pool)
		case explains && share(pool.UsedPeak, pool) >= fullShare:
			nearly = append(nearly, pool)
		}
	}
	if len(ranOut) > 0 {
		return ranOut
	}
	return nearly
}

// heldByOthers counts only memory that is shown not to be the workload's: what
// was in use before it began, or what bystanders held. The rest of a pool may be
// its files in /dev/shm, its pinned buffers, or growth between two readings.
func heldByOthers(pool record.MemoryPool) uint64 {
	if pool.Own {
		return 0
	}
	notWorkload := pool.UsedPeak - min(pool.UsedPeak, pool.WorkloadAtPeak)
	if pool.RanOut {
		// It was fuller than any reading saw.
		return max(min(pool.UsedBefore, notWorkload), min(pool.Others, pool.Size))
	}
	return min(max(pool.UsedBefore, pool.Others), notWorkload)
}

func share(bytes uint64, pool record.MemoryPool) float64 {
	if pool.Size == 0 {
		return 0
	}
	return float64(bytes) / float64(pool.Size)
}
