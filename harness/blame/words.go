package blame

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/unwaive/unwaive/harness/record"
)

func size(bytes uint64) string { return humanize.IBytes(bytes) }

func during(phase string) string {
	if phase == "" {
		return ""
	}
	return " during " + phase
}

func limitName(pool record.MemoryPool) string {
	switch {
	case pool.Own:
		return "its cgroup limit of " + size(pool.Size)
	case pool.Kind == record.CgroupLimit:
		return fmt.Sprintf("the %s limit of cgroup %s", size(pool.Size), pool.Path)
	case pool.Kind == record.CommitLimit:
		return fmt.Sprintf("the %s commit limit (vm.overcommit_memory=2)", size(pool.Size))
	default:
		return fmt.Sprintf("the host's %s", size(pool.Size))
	}
}

func workloadFigures(host record.HostMemory) string {
	if host.Peak == nil {
		return ""
	}
	return fmt.Sprintf(": peak %s%s", size(*host.Peak), largestOf(host.Largest))
}

func largestOf(processes []record.Process) string {
	if len(processes) == 0 {
		return ""
	}
	var named []string
	for _, p := range processes[:min(len(processes), 3)] {
		named = append(named, fmt.Sprintf("%s[%d] %s", p.Name, p.PID, size(p.Bytes)))
	}
	return " (largest: " + strings.Join(named, ", ") + ")"
}

func hostSummary(node record.Node, pool record.MemoryPool, others uint64) string {
	what := fmt.Sprintf("others held %s of %s", size(others), limitName(pool))
	if pool.UsedBefore >= others-others/20 {
		what = fmt.Sprintf("%s of %s was in use before the run began", size(pool.UsedBefore), limitName(pool))
	}
	summary := fmt.Sprintf("%s was short of memory: %s%s", node.Name, what, largestOf(pool.LargestOthers))
	if node.Host.Peak != nil {
		summary += "; the workload's peak was " + size(*node.Host.Peak)
	}
	return summary
}

// unknownSummary gives the figures that a person would check next.
func unknownSummary(node record.Node, phase string) string {
	host := node.Host
	var facts []string
	if host.Peak != nil {
		facts = append(facts, fmt.Sprintf("the workload's peak on %s was %s%s", node.Name, size(*host.Peak), largestOf(host.Largest)))
	}
	var tightest *record.MemoryPool
	for _, pool := range host.Pools {
		if tightest == nil || share(pool.UsedPeak, pool) > share(tightest.UsedPeak, *tightest) {
			tightest = &pool
		}
	}
	if tightest != nil {
		facts = append(facts, fmt.Sprintf("at most %s of %s was seen in use", size(tightest.UsedPeak), limitName(*tightest)))
	}
	if settings := host.Settings; settings != nil && len(host.Kills) == 0 && len(fullPools(host)) == 0 {
		suspects := "one request larger than the host"
		if settings.Locked != nil {
			suspects += ", the memlock limit of " + size(*settings.Locked)
		}
		if settings.MaxMapCount != nil {
			suspects += fmt.Sprintf(", vm.max_map_count=%d", *settings.MaxMapCount)
		}
		facts = append(facts, "look for "+suspects)
	}
	return strings.Join(append([]string{"host memory ran out" + during(phase) + ", and nothing shows whose fault that was"}, facts...), "; ")
}
