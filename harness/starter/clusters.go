package starter

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/slurm"
)

const clustersHeading = "# Profiles for `unwaive submit`. docs/slurm.md lists every key.\n"

const exampleCluster = `# clusters:
#   gb300:
#     platforms: [GB300]
#     partition: batch
#     account: my-team
#     image: /shared/images/tensorrt-llm-devel.sqsh
#     models_root: /shared/llm-models
`

// discoverClusters writes a profile for each partition that has GPUs.
func discoverClusters(ctx context.Context) string {
	if !slurm.SetUp() {
		return clustersHeading + exampleCluster
	}
	client := slurm.Client{Env: os.Environ(), Timeout: 15 * time.Second}
	partitions, err := client.Partitions(ctx)
	if err != nil || len(partitions) == 0 {
		return clustersHeading + exampleCluster
	}
	segments, _ := client.Knows(ctx, "--segment")
	return clustersHeading + profiles(partitions, segments, configs.Default().Platforms)
}

func profiles(partitions []slurm.Partition, segments bool, platforms configs.Platforms) string {
	hasGPUs := func(p slurm.Partition) bool {
		return slices.ContainsFunc(p.Nodes, func(n slurm.Node) bool { return n.GPUs > 0 })
	}
	// The default partition comes first, and so is the one that a platform chooses.
	partitions = slices.Clone(partitions)
	if at := slices.IndexFunc(partitions, func(p slurm.Partition) bool { return p.Default }); at > 0 {
		partitions[0], partitions[at] = partitions[at], partitions[0]
	}
	withGPUs := slices.DeleteFunc(slices.Clone(partitions), func(p slurm.Partition) bool { return !hasGPUs(p) })
	closer := ""
	if at := slices.IndexFunc(partitions, func(p slurm.Partition) bool { return !hasGPUs(p) && len(p.Nodes) > 0 }); at >= 0 && len(withGPUs) > 0 {
		closer = partitions[at].Name
	}
	if len(withGPUs) == 0 {
		withGPUs = partitions[:1]
	}
	text, taken := "clusters:\n", map[string]bool{}
	for _, partition := range withGPUs {
		platform := platformOf(partition, platforms)
		lines := profileLines(partition, platform, closer, segments)
		// A second profile for the same GPUs would make every submit ask which.
		if taken[platform] || (platform == "" && len(taken) > 0) {
			lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "# ") })
			for i := range lines {
				lines[i] = "# " + lines[i]
			}
		}
		taken[platform] = true
		text += "  " + strings.Join(lines, "\n  ") + "\n"
	}
	return text
}

func profileLines(partition slurm.Partition, platform, closer string, segments bool) []string {
	name := strconv.Quote(partition.Name)
	lines := []string{name + ":", fmt.Sprintf("  # Nodes: %d. Time limit: %s.", len(partition.Nodes), cmp.Or(configs.Duration(partition.MaxTime).String(), "none"))}
	if platform != "" {
		lines = append(lines, "  platforms: ["+platform+"]")
	}
	lines = append(lines, "  partition: "+name)
	if closer != "" {
		lines = append(lines, "  closer: {partition: "+strconv.Quote(closer)+"}")
	}
	if !segments {
		lines = append(lines, "  # This release of sbatch does not know it.", "  drop: [--segment]")
	}
	return append(lines,
		"  # account: my-team",
		"  # A TensorRT-LLM checkout needs these two.",
		"  # image: /shared/images/tensorrt-llm-devel.sqsh",
		"  # models_root: /shared/llm-models")
}

// platformOf returns the one that all of a partition's GPU types or features name, or "".
func platformOf(partition slurm.Partition, platforms configs.Platforms) string {
	var named []string
	for _, node := range partition.Nodes {
		named = append(named, cmp.Or(platforms.ForDevice(node.GPUType), platforms.ForDevice(strings.Join(node.Features, " "))))
	}
	if named = slices.Compact(named); len(named) == 1 && named[0] != "cpu" {
		return named[0]
	}
	return ""
}
