package starter

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/slurm"
)

func TestProfilesFromSinfo(t *testing.T) {
	text := profiles([]slurm.Partition{
		{Name: "debug", Nodes: []slurm.Node{{GPUs: 4, GPUType: "gb200"}}},
		{Name: "main: 1", Default: true, Nodes: []slurm.Node{{GPUs: 4, Features: []string{"rack1", "GB200"}}}},
		{Name: "dgx", Nodes: []slurm.Node{{GPUs: 8, GPUType: "nvidia_b200"}}},
		{Name: "cpu", Nodes: []slurm.Node{{}}},
	}, true, configs.Default().Platforms)
	config, err := configs.Parse("unwaive.yaml", []byte(text))
	if err != nil {
		t.Fatal(err, text)
	}
	closer := configs.Closer{Partition: "cpu"}
	if diff := cmp.Diff(configs.Clusters{
		"main: 1": {Platforms: []string{"GB200"}, Partition: "main: 1", Closer: closer},
		"dgx":     {Platforms: []string{"B200"}, Partition: "dgx", Closer: closer},
	}, config.Clusters); diff != "" {
		t.Error(diff)
	}
}
