package blame

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/record"
)

// passes have the given peaks in MiB, 0 being unmeasured, and come newest first.
func passes(peaks ...uint64) []record.Run {
	var runs []record.Run
	for i, peak := range peaks {
		run := record.Run{Start: record.Start{Started: time.Unix(int64(i), 0)}, Nodes: []record.Node{{Name: "gpu1"}}}
		if peak > 0 {
			run.Nodes[0].Host.Peak = new(peak << 20)
		}
		runs = append(runs, run)
	}
	slices.Reverse(runs)
	return runs
}

func TestAClimbingPeak(t *testing.T) {
	for name, c := range map[string]struct {
		peaks []uint64
		says  string
	}{
		"steady rise":           {[]uint64{100, 120, 140}, "100 MiB, 120 MiB, 140 MiB"},
		"after a cold first":    {[]uint64{500, 100, 0, 120, 140}, "last 3"},
		"slow rise":             {[]uint64{5000, 5040, 5080, 5120, 5160, 5200, 5240, 5280}, "last 8"},
		"two runs":              {[]uint64{100, 200}, ""},
		"falling":               {[]uint64{140, 120, 100}, ""},
		"one jump":              {[]uint64{1000, 1001, 2000}, ""},
		"noise in a large peak": {[]uint64{9000, 9100, 9200}, ""},
		"noise in a small peak": {[]uint64{2, 4, 8}, ""},
	} {
		got := strings.Join(MemoryWarnings(passes(c.peaks...), 0.05), "\n")
		if (got == "") != (c.says == "") || !strings.Contains(got, c.says) {
			t.Errorf("%s: %q, want %q", name, got, c.says)
		}
	}
}

func TestLowHeadroomNamesTheTightestNode(t *testing.T) {
	runs := passes(100, 100, 100)
	runs[0].Nodes[0].Host.Headroom = new(0.05)
	if got := MemoryWarnings(runs, 0.05); got != nil {
		t.Errorf("at the threshold: %q", got)
	}
	runs[1].Nodes = append(runs[1].Nodes, record.Node{Name: "gpu2", Host: record.HostMemory{Headroom: new(0.04999)}})
	want := "host memory headroom fell to 4.9% on gpu2; it was under 5% in 1 of 3 passing runs"
	if got := MemoryWarnings(runs, 0.05); !slices.Equal(got, []string{want}) {
		t.Errorf("got %q, want %q", got, want)
	}
}
