package target

import (
	"testing"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/record"
)

func TestThePlatformComesFromTheGPUs(t *testing.T) {
	const h100, b200, refused = "NVIDIA H100 80GB HBM3", "NVIDIA B200", "refused"
	for _, test := range []struct {
		devices     []string
		asked, want string
		unverified  bool
	}{
		{nil, "", "cpu", false},
		{nil, "gb300", "GB300", true},
		{[]string{h100, h100}, "", "H100", false},
		{[]string{h100}, "h100", "H100", false},
		{[]string{h100}, "cpu", "cpu", false},
		{[]string{""}, "H100", "H100", true},
		{[]string{"Some Future GPU"}, "", "Some Future GPU", false},
		{[]string{b200}, "GB200", refused, false},
		{[]string{"Some Future GPU"}, "H100", refused, false},
		{[]string{h100, b200}, "", refused, false},
	} {
		var gpus []record.GPU
		for i, name := range test.devices {
			gpus = append(gpus, record.GPU{Index: i, Name: name})
		}
		got, unverified, err := Platform(configs.Default().Platforms, gpus, test.asked)
		if err != nil {
			got = refused
		}
		if got != test.want || (unverified != "") != test.unverified {
			t.Errorf("%q asking %q: got %s, %q", test.devices, test.asked, got, unverified)
		}
	}
}

func TestCasesTooLargeForAHost(t *testing.T) {
	for _, test := range []struct {
		nodes, needed, seen int
		refused             bool
	}{{1, 8, 8, false}, {1, 8, 0, false}, {0, 0, 1, false}, {1, 8, 4, true}, {2, 8, 8, true}} {
		if got := TooLargeForHost(record.Plan{Nodes: test.nodes, GPUs: test.needed}, test.seen); (got != "") != test.refused {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
