package nvml

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/nvml/nvmltest"
)

const impatient = 1200 * time.Millisecond

// missing names the figures that a sample lacks.
func missing(sample record.GPUSample) []string {
	var names []string
	for name, absent := range map[string]bool{
		"memory": sample.MemoryUsed == nil, "utilisation": sample.Utilization == nil, "power": sample.PowerMilliwatts == nil,
		"clocks": sample.SMClockMHz == nil, "throttle reasons": sample.ClockEvents == nil,
	} {
		if absent {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

var everyFigure = missing(record.GPUSample{})

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func gone(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err != nil || strings.Contains(string(stat), ") Z ")
}

func TestBadCallCostsItsFigureOnly(t *testing.T) {
	for _, tc := range []struct {
		line     string
		figure   string
		gpus     []int
		warning  string
		restarts int64
	}{
		{"fail * Utilization 3", "utilisation", []int{0, 1, 2, 3}, "GPU 0,1,2,3: could not read utilisation (not supported)", 0},
		{"fail 2 MemoryInfo 4", "memory", []int{2}, "GPU 2: could not read memory (no permission)", 0},
		{"crash 1 ClockInfo", "clocks", []int{1}, "GPU 1: could not read clocks (the call ended the NVML process, signal: segmentation fault", 1},
		{"hang 3 PowerUsage", "power", []int{3}, "GPU 3: could not read power (the call blocked)", 1},
		{"hang * PowerUsage", "power", []int{0, 1, 2, 3}, "GPU 0,1,2,3: could not read power (the call blocked)", 2},
		{"crash * EventSetWait", "", nil, "GPU 0,1,2,3: could not read Xid events", 2},
		{"crash 0 Ecc", "", nil, "GPU 0: could not read ECC errors", 1},
	} {
		t.Run(tc.line, func(t *testing.T) {
			t.Parallel()
			library := nvmltest.New(t, "gpus 4")
			monitor := start(t, Options{Env: library.Env(), CallTimeout: impatient})
			session := begin(monitor)
			library.Say(tc.line)
			for range 3 {
				for _, sample := range session.Sample() {
					var want []string
					if slices.Contains(tc.gpus, sample.Index) {
						want = []string{tc.figure}
					}
					wantEqual(t, fmt.Sprint("missing on GPU ", sample.Index), missing(sample), want)
				}
			}
			report := session.End()
			wantWarning(t, report.Warnings, tc.warning)
			wantEqual(t, "faults", report.Faults, nil)
			if restarts := monitor.link.restarts.Load(); restarts > tc.restarts {
				t.Errorf("%d restarts, want at most %d", restarts, tc.restarts)
			}
		})
	}
}

func TestEachMissingSymbolCostsItsFigureOnly(t *testing.T) {
	for symbols, figures := range map[string][]string{
		"nvmlDeviceGetMemoryInfo_v2 nvmlDeviceGetCurrentClocksEventReasons nvmlSystemGetDriverVersion": nil,
		"nvmlDeviceGetMemoryInfo_v2 nvmlDeviceGetMemoryInfo nvmlEventSetCreate nvmlDeviceGetName":      {"memory"},
		"nvmlDeviceGetPowerUsage nvmlDeviceGetClockInfo nvmlDeviceRegisterEvents nvmlDeviceGetUUID":    {"clocks", "power"},
		"nvmlDeviceGetUtilizationRates nvmlEventSetWait_v2 nvmlDeviceGetTotalEccErrors":                {"utilisation"},
		"nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetCurrentClocksThrottleReasons " +
			"nvmlDeviceGetComputeRunningProcesses_v3 nvmlDeviceGetPciInfo_v3": {"throttle reasons"},
	} {
		library := nvmltest.Without(t, strings.Fields(symbols), "gpus 1")
		monitor := start(t, Options{Env: library.Env()})
		session := begin(monitor)
		wantEqual(t, "missing without "+symbols, missing(session.Sample()[0]), figures)
		if report := session.End(); figures != nil {
			wantWarning(t, report.Warnings, "(missing from this driver)")
		}
		wantEqual(t, "calls that killed the child without "+symbols, len(monitor.link.bans), 0)
	}
}

func TestBlockedGPUCostsThatGPUOnlyAndKeepsItsXid(t *testing.T) {
	t.Parallel()
	library := nvmltest.New(t, "gpus 3")
	monitor := start(t, Options{Env: library.Env(), CallTimeout: impatient})
	session := begin(monitor)
	library.Say("xid 1 119", "hang 1 *")
	samples := session.Sample()
	wantEqual(t, "missing", [][]string{missing(samples[0]), missing(samples[1]), missing(samples[2])}, [][]string{nil, everyFigure, nil})
	report := session.End()
	wantEqual(t, "faults", report.Faults, []record.GPUEvent{{GPU: 1, Xid: 119, Text: "Xid 119: GSP RPC timeout"}})
	wantWarning(t, report.Warnings, "restarted")
}

func TestBlockedCallHoldsNobodyUp(t *testing.T) {
	library := nvmltest.New(t, "gpus 1")
	monitor := start(t, Options{Env: library.Env(), CallTimeout: time.Hour})
	session := monitor.Begin(time.Second)
	library.Say("hang 0 PowerUsage")
	for range 3 {
		wantEqual(t, "missing", missing(session.Sample()[0]), everyFigure)
	}
	pid := monitor.PID()
	monitor.Close()
	eventually(t, "the child ends", func() bool { return gone(pid) })
	wantWarning(t, session.End().Warnings, "could not read its figures (the GPU monitor is closed)")
}

func TestXidRaisedDuringABlockedCallSurvivesTheRestart(t *testing.T) {
	t.Parallel()
	library := nvmltest.New(t, "gpus 1")
	monitor := start(t, Options{Env: library.Env()})
	session := begin(monitor)
	running := monitor.link.child
	library.Say("hang 0 PowerUsage")
	blocked := monitor.submit(sampleQueries, nil, 100*time.Millisecond)
	eventually(t, "the call blocks", func() bool { return markedCall(running.progress()).Query == queryPower })
	library.Say("xid 0 79")
	eventually(t, "the sample is answered", blocked.answered)
	wantEqual(t, "faults", session.End().Faults, []record.GPUEvent{{Xid: 79, Text: "Xid 79: GPU has fallen off the bus"}})
}

func TestSlowDriverStillGivesSamples(t *testing.T) {
	t.Parallel()
	library := nvmltest.New(t, "gpus 4", "slow * PowerUsage 400")
	monitor := start(t, Options{Env: library.Env(), CallTimeout: impatient})
	session := monitor.Begin(20 * time.Millisecond)
	eventually(t, "a full sample arrives", func() bool { return len(missing(session.Sample()[3])) == 0 })
	wantEqual(t, "restarts", monitor.link.restarts.Load(), 0)
}

func TestKilledChildIsReplacedAndFindsItsGPUsAgain(t *testing.T) {
	library := nvmltest.New(t, "gpus 3", "set 2 used 222")
	monitor := start(t, Options{Env: library.Env()})
	session := begin(monitor)
	pid := monitor.PID()
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the child ends", func() bool { return gone(pid) })
	library.Say("unplug 1")
	samples := session.Sample()
	wantEqual(t, "memory", []*uint64{samples[1].MemoryUsed, samples[2].MemoryUsed}, []*uint64{nil, new(uint64(222))})
	library.Say("xid 2 48")
	wantEqual(t, "faults", session.End().Faults, []record.GPUEvent{
		{GPU: 1, Text: "the GPU is lost"}, {GPU: 2, Xid: 48, Text: "Xid 48: double-bit ECC error"},
	})
}

func TestChildOutlivesSignalsMeantForTheJob(t *testing.T) {
	library := nvmltest.New(t, "gpus 1")
	monitor := start(t, Options{Env: library.Env()})
	monitor.Inventory()
	pid := monitor.PID()
	if group, err := syscall.Getpgid(pid); err != nil || group != pid {
		t.Errorf("the child's process group is %d (%v), want its own", group, err)
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if err := syscall.Kill(pid, signal); err != nil {
			t.Fatal(err)
		}
	}
	wantEqual(t, "warnings", runOnce(monitor, library).Warnings, nil)
	wantEqual(t, "pid", monitor.PID(), pid)
}

const idleParentVariable = "NVML_TEST_IDLE_PARENT"

// idleAsParent leaves a child blocked in a call, prints its pid and waits to be killed.
func idleAsParent() {
	monitor := Start(Options{CallTimeout: time.Hour})
	monitor.Begin(time.Second).Sample()
	fmt.Println(monitor.PID())
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func TestBlockedChildEndsWithItsParent(t *testing.T) {
	parent := exec.Command(os.Args[0])
	parent.Env = nvmltest.New(t, "gpus 1", "hang 0 PowerUsage").Env(idleParentVariable + "=1")
	_, inputErr := parent.StdinPipe()
	output, outputErr := parent.StdoutPipe()
	if err := parent.Start(); inputErr != nil || outputErr != nil || err != nil {
		t.Fatal(inputErr, outputErr, err)
	}
	var pid int
	if _, err := fmt.Fscan(bufio.NewReader(output), &pid); err != nil || pid == 0 || gone(pid) {
		t.Errorf("no live child: pid %d, %v", pid, err)
	}
	_ = parent.Process.Kill()
	_ = parent.Wait()
	eventually(t, "the child ends", func() bool { return gone(pid) })
}

func TestBansEndAndGrow(t *testing.T) {
	bans, now, power := banList{}, time.Unix(0, 0), call{0, queryPower}
	for _, length := range []time.Duration{time.Minute, 4 * time.Minute, 16 * time.Minute, time.Hour, time.Hour} {
		bans.add(power, "blocked", now)
		now = now.Add(length)
		wantEqual(t, fmt.Sprint("just short of ", length), banReason(bans.active(now.Add(-1)), power), "blocked")
		wantEqual(t, fmt.Sprint("after ", length), banReason(bans.active(now), power), "")
	}
}

func TestBansSpreadOnlyAlongAPattern(t *testing.T) {
	bans, now := banList{}, time.Unix(0, 0)
	banned := func(gpu int, q query) bool { return banReason(bans.active(now), call{gpu, q}) != "" }
	for _, q := range []query{queryPower, queryClocks, queryECC, queryHandle} {
		bans.add(call{0, q}, "blocked", now)
		bans.add(call{1, q}, "blocked", now)
	}
	wantEqual(t, "power on 7, memory on 0, opening 7", []bool{banned(7, queryPower), banned(0, queryMemory), banned(7, queryHandle)}, []bool{true, false, false})
	for _, q := range []query{queryMemory, queryThrottles, queryUtilization} {
		bans.add(call{2, q}, "blocked", now)
	}
	wantEqual(t, "processes on 2, Xids on 2, memory on 3", []bool{banned(2, queryProcesses), banned(2, queryWatchXids), banned(3, queryMemory)}, []bool{true, false, false})
}
