package nvml

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/harness/record"
	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
	"github.com/unwaive/unwaive/nvml/nvmltest"
)

func indices(inventory record.Inventory) []int {
	var list []int
	for _, gpu := range inventory.GPUs {
		list = append(list, gpu.Index)
	}
	return list
}

func TestVisibleDevices(t *testing.T) {
	library := nvmltest.New(t, "gpus 4", "mig 2 MIG-5f1e 7")
	for setting, want := range map[string][]int{
		"3,1": {1, 3}, "0, 2": {0, 2}, "1,1": {1}, "0,": {0}, "0,2,-1,1": {0, 2}, "1,9,2": {1},
		standInUUID(3): {3}, "GPU-A0000002,0": {0, 2}, "MIG-5f1e": {2}, "MIG-" + standInUUID(1) + "/3/0": {1},
		"": nil, "-1": nil, "none": nil, "NoDevFiles": nil, "GPU-a000": nil, "MIG-other": nil,
	} {
		inventory := start(t, Options{Env: library.Env("CUDA_VISIBLE_DEVICES=" + setting)}).Inventory()
		wantEqual(t, "visible with "+setting, indices(inventory), want)
		wantEqual(t, "says that "+setting+" hides them", strings.Contains(inventory.Unavailable, "hides every GPU"), want == nil)
	}
}

func TestPositionsSkipGPUsThatMayNotBeOpened(t *testing.T) {
	library := nvmltest.New(t, "gpus 4", "fail 0 * 4", "fail 1 * 4")
	wantEqual(t, "visible", indices(start(t, Options{Env: library.Env("CUDA_VISIBLE_DEVICES=1")}).Inventory()), []int{3})
}

func TestMixedModelsMakeNumbersDoubtful(t *testing.T) {
	library := nvmltest.New(t, "gpus 2", "name 1 NVIDIA B200")
	wantWarning(t, start(t, Options{Env: library.Env("CUDA_VISIBLE_DEVICES=0")}).Inventory().Warnings, "CUDA_DEVICE_ORDER")
	ordered := library.Env("CUDA_VISIBLE_DEVICES=0", "CUDA_DEVICE_ORDER=PCI_BUS_ID")
	wantEqual(t, "warnings", start(t, Options{Env: ordered}).Inventory().Warnings, nil)
}

func TestANeighboursFaultIsNotOurs(t *testing.T) {
	library := nvmltest.New(t, "gpus 3", "mig 2 MIG-5f1e 7")
	monitor := start(t, Options{Env: library.Env("CUDA_VISIBLE_DEVICES=MIG-5f1e")})
	report := runOnce(monitor, library, "xid 0 79", "lose 1", "xid 2 94 8")
	wantEqual(t, "faults", report.Faults, nil)
	wantEqual(t, "warnings", report.Warnings, nil)
	wantEqual(t, "faults of our instance and of its GPU", runOnce(monitor, library, "xid 2 94 7", "xid 2 95").Faults, []record.GPUEvent{
		{GPU: 2, Xid: 94, Text: "Xid 94: contained memory error"}, {GPU: 2, Xid: 95, Text: "Xid 95: uncontained memory error"},
	})
}

func eightGPUs() []reading {
	present := make([]reading, 8)
	for i := range present {
		present[i].Index, present[i].UUID = i, standInUUID(i)
	}
	return present
}

func TestAnyWayOfNamingGPUsChoosesThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfDistinct(rapid.IntRange(0, 7), rapid.ID).Draw(t, "GPUs")
		var entries []string
		for _, index := range want {
			names := []string{strconv.Itoa(index), standInUUID(index), standInUUID(index)[:12]}
			entries = append(entries, rapid.SampledFrom(names).Draw(t, "name"))
		}
		entries = append(entries, rapid.SampledFrom([]string{"", "-1,0", "8,1", "x,2"}).Draw(t, "end"))
		var got []int
		for _, gpu := range chooseVisible(strings.Join(entries, ","), eightGPUs(), nil).gpus {
			got = append(got, gpu.Index)
		}
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("%q chose %v, want %v", entries, got, want)
		}
	})
}

func FuzzChooseVisible(f *testing.F) {
	for _, seed := range []string{"0,1", "GPU-a0000003", "MIG-GPU-a0000001/2/0", "MIG-//,", "99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, setting string) {
		if chosen := chooseVisible(setting, eightGPUs(), nil).gpus; len(chosen) > strings.Count(setting, ",")+1 {
			t.Fatalf("%q chose %d GPUs", setting, len(chosen))
		}
	})
}
