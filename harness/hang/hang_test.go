package hang

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/harness/logscan"
	"github.com/unwaive/unwaive/harness/record"
	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

const mib = 1 << 20

// second is what a node does in each second of a scripted run.
type second struct {
	cpuMillis, io, growth uint64
	// utilization is that of a GPU with a model on it, and swing is added to its
	// memory utilisation every other second.
	utilization *uint32
	swing       uint32
}

// hangsAt plays three limits' worth of seconds, and returns when a hang was found, or 0.
func hangsAt(limit time.Duration, logs func(at int) logscan.Progress, nodes ...second) (time.Duration, string) {
	began := time.Unix(0, 0)
	detector := New(limit, began)
	for at := 0; at <= 3*int(limit.Seconds()); at++ {
		detector.Logs(logs(at))
		for i, n := range nodes {
			count := uint64(at)
			sample := record.Sample{
				// No node's clock agrees with another's.
				Time:     began.Add(time.Duration(i-at) * time.Hour),
				Activity: record.Activity{CPUMillis: count * n.cpuMillis, IOBytes: count * n.io, Resident: 500*mib + count*n.growth},
			}
			if n.utilization != nil {
				sample.GPUs = []record.GPUSample{{Utilization: n.utilization, MemoryUtilization: new(1 + uint32(at%2)*n.swing), MemoryUsed: new(uint64(60 << 30))}}
			}
			detector.Sample(string(rune('a'+i)), sample)
		}
		if finding := detector.Check(began.Add(time.Duration(at) * time.Second)); finding != nil {
			return time.Duration(at) * time.Second, finding.Signature
		}
	}
	return 0, ""
}

func always(progress logscan.Progress) func(int) logscan.Progress {
	return func(int) logscan.Progress { return progress }
}

func TestWhatIsAHang(t *testing.T) {
	silent, loading := always(logscan.Progress{}), always(logscan.Progress{Phase: "weight loading"})
	serving := always(logscan.Progress{Phase: "benchmark", Serving: true})
	heartbeats := func(at int) logscan.Progress { return logscan.Progress{Heartbeat: at%2 == 0} }
	idle, full := new(uint32(0)), new(uint32(100))
	for name, c := range map[string]struct {
		logs      func(int) logscan.Progress
		nodes     []second
		signature string
	}{
		"asleep":                           {silent, []second{{}}, "no progress"},
		"no samples at all":                {loading, nil, "no progress during weight loading"},
		"a trickle of polling":             {silent, []second{{cpuMillis: 10, io: 8 << 10, growth: 4 << 10}}, "no progress"},
		"a collective spinning":            {loading, []second{{cpuMillis: 8000, io: 100 << 10, utilization: full, swing: 1}}, "no progress during weight loading, with GPUs spinning"},
		"only heartbeats":                  {heartbeats, []second{{cpuMillis: 1000, io: 100 << 10}}, "no progress, with only heartbeats in the logs"},
		"a scheduler's busy loop":          {serving, []second{{cpuMillis: 1000, utilization: idle}}, "no progress during benchmark"},
		"one node spins, one is busy":      {silent, []second{{utilization: full}, {cpuMillis: 1000}}, "no progress, with GPUs spinning"},
		"lines keep coming":                {always(logscan.Progress{Advanced: true, Heartbeat: true}), []second{{}}, ""},
		"a silent read":                    {loading, []second{{io: mib / 8}}, ""},
		"a silent mapped load":             {loading, []second{{growth: 2 * mib}}, ""},
		"a load behind heartbeats":         {heartbeats, []second{{io: 50 * mib}}, ""},
		"a silent compile":                 {loading, []second{{cpuMillis: 1000, utilization: idle}}, ""},
		"a silent CPU benchmark":           {serving, []second{{cpuMillis: 1000}}, ""},
		"silent work on the GPU":           {serving, []second{{utilization: full, swing: 10}}, ""},
		"eight spin while the ninth loads": {loading, []second{{utilization: full}, {io: 50 * mib}}, ""},
	} {
		for _, limit := range []time.Duration{2 * time.Second, 20 * time.Minute} {
			at, signature := hangsAt(limit, c.logs, c.nodes...)
			if signature != c.signature || (signature != "" && at != limit) {
				t.Errorf("%s, limit %s: %q after %s, want %q", name, limit, signature, at, c.signature)
			}
		}
	}
}

func TestAHangIsFoundOneLimitAfterTheLastLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 100).Draw(t, "limit")
		last := rapid.IntRange(0, 2*limit).Draw(t, "last line")
		logs := func(at int) logscan.Progress { return logscan.Progress{Advanced: at <= last, Heartbeat: true} }
		at, _ := hangsAt(time.Duration(limit)*time.Second, logs, second{cpuMillis: rapid.Uint64Range(0, 64000).Draw(t, "cpu")})
		if want := time.Duration(last+limit) * time.Second; at != want {
			t.Fatalf("found after %s, want %s", at, want)
		}
	})
}

func TestOneHeartbeatDoesNotOutweighLaterLines(t *testing.T) {
	logs := func(at int) logscan.Progress { return logscan.Progress{Heartbeat: at == 1, Advanced: at == 2} }
	if at, signature := hangsAt(5*time.Second, logs, second{cpuMillis: 1000}); at != 0 {
		t.Errorf("%q after %s", signature, at)
	}
}
