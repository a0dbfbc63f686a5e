package slurm

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Partition is a partition with its nodes.
type Partition struct {
	Name    string
	Default bool
	// MaxTime is 0 when there is no limit.
	MaxTime time.Duration
	Nodes   []Node
}

// Node is a compute node.
type Node struct {
	Name string
	// Usable is false for a node that is down, drained or reserved for maintenance.
	Usable bool
	// GPUs is 0 also where a site does not register its GPUs as GRES.
	GPUs     int
	GPUType  string
	Features []string
}

// Partitions returns those that the user can see.
func (c Client) Partitions(ctx context.Context) ([]Partition, error) {
	output, err := c.run(ctx, "sinfo", "--noheader", "--exact", "--format=%P|%l|%N|%T|%G|%f")
	return parsePartitions(output), err
}

var (
	gpuGRES      = regexp.MustCompile(`(?:^|,)gpu:(?:([^:,(]+):)?(?:no_consume:)?(\d{1,4})\b`)
	unusableNode = regexp.MustCompile(`(?i)down|drain|fail|maint|future|unknown|inval|\*`)
)

func parsePartitions(output string) []Partition {
	var partitions []Partition
	for line := range strings.Lines(output) {
		row, whole := fields(line, 6)
		if !whole {
			continue
		}
		name, isDefault := strings.CutSuffix(row[0], "*")
		at := slices.IndexFunc(partitions, func(p Partition) bool { return p.Name == name })
		if at < 0 {
			at, partitions = len(partitions), append(partitions, Partition{Name: name, Default: isDefault, MaxTime: parseDuration(row[1])})
		}
		node := Node{Usable: !unusableNode.MatchString(row[3])}
		for _, match := range gpuGRES.FindAllStringSubmatch(row[4], -1) {
			count, _ := strconv.Atoi(match[2])
			node.GPUs, node.GPUType = node.GPUs+count, match[1]
		}
		if row[5] != "(null)" && row[5] != "" {
			node.Features = strings.Split(row[5], ",")
		}
		for _, node.Name = range parseNodes(row[2]) {
			partitions[at].Nodes = append(partitions[at].Nodes, node)
		}
	}
	return partitions
}

// Architectures maps nodes to what `uname -m` prints on them. Slurm does not
// know it of a node that has never been up.
func (c Client) Architectures(ctx context.Context) (map[string]string, error) {
	output, err := c.run(ctx, "scontrol", "--oneliner", "show", "nodes")
	return parseArchitectures(output), err
}

var nodeArchitecture = regexp.MustCompile(`(?m)^NodeName=(\S+) Arch=(\w+)`)

func parseArchitectures(output string) map[string]string {
	architectures := map[string]string{}
	for _, match := range nodeArchitecture.FindAllStringSubmatch(output, -1) {
		architectures[match[1]] = match[2]
	}
	return architectures
}
