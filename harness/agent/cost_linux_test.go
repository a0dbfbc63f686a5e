package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/unwaive/unwaive/harness/atomicfile"
	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/testenv"
	"github.com/unwaive/unwaive/nvml"
	"github.com/unwaive/unwaive/nvml/nvmltest"
)

// The benchmarks measure the built binary, with eight stand-in GPUs;
// docs/monitoring.md has the commands and the results.

func unwaiveRun(b *testing.B, binary string, env []string, runs int, workload ...string) *exec.Cmd {
	args := []string{"run", "--ledger", b.TempDir(), "--case", "cost", "--all-runs", "-n", strconv.Itoa(runs), "--min-runs", "1", "--"}
	command := exec.Command(binary, append(args, workload...)...)
	command.Env, command.Dir = env, b.TempDir()
	return command
}

// installed unpacks the binary from an archive. Straight from the linker it lies
// in the page cache in 2 MiB pieces, which recent kernels map whole.
func installed(b *testing.B) string {
	built, dir := testenv.Binary(b), b.TempDir()
	if err := exec.Command("sh", "-c", `tar -c -C "$1" "$2" | tar -x -C "$3"`, "sh", filepath.Dir(built), filepath.Base(built), dir).Run(); err != nil {
		b.Fatal(err)
	}
	return filepath.Join(dir, filepath.Base(built))
}

func eightGPUs(b *testing.B) []string { return nvmltest.New(b, "gpus 8").Env() }

// background starts a command in a group of its own, until the benchmark ends.
func background(b *testing.B, command *exec.Cmd) int {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGTERM)
		_ = command.Wait()
	})
	return command.Process.Pid
}

// cost is the time that some processes have been on a CPU, and their
// memory: resident counts the program's pages in each, proportional once.
type cost struct {
	cpu                    time.Duration
	resident, proportional float64
}

func costOf(pids ...int) cost {
	var total cost
	number := func(path, pattern string) float64 {
		text, _ := os.ReadFile(path)
		found := regexp.MustCompile(pattern).FindSubmatch(text)
		if found == nil {
			return 0
		}
		value, _ := strconv.ParseFloat(string(found[1]), 64)
		return value
	}
	for _, pid := range pids {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, thread := range threads {
			total.cpu += time.Duration(number(thread, `^(\d+)`))
		}
		rollup := fmt.Sprintf("/proc/%d/smaps_rollup", pid)
		total.resident += number(rollup, `Rss: +(\d+)`) / 1024
		total.proportional += number(rollup, `Pss: +(\d+)`) / 1024
	}
	return total
}

// busyRanks is 64 processes of 16 threads, whose memory changes every second; one logs.
const busyRanks = `import os, sys, threading, time
first = all(os.fork() for _ in range(63))
for _ in range(15): threading.Thread(target=time.sleep, args=(1e6,), daemon=True).start()
if first: open(sys.argv[1], "w")
for step in range(10**6):
    held = b"x" * (1 + step % 5 << 18)
    if first: print("[TRT-LLM] [I] iteration", step, flush=True)
    time.sleep(1)`

// BenchmarkMonitoring takes a second for each iteration, so -benchtime 600x watches for ten minutes.
func BenchmarkMonitoring(b *testing.B) {
	ready := filepath.Join(b.TempDir(), "ready")
	// Besides its idle processes, the host starts a few new ones each second.
	background(b, exec.Command("sh", "-c", "for i in $(seq 1000); do sleep 1000000 & done; while :; do sleep 0.2; done"))
	supervisor := background(b, unwaiveRun(b, installed(b), eightGPUs(b), 1, testenv.Python(b), "-c", busyRanks, ready))
	peer := background(b, exec.Command(testenv.Program(b, "top"), "-b", "-d", "1"))
	eventually(b, "the workload runs", func() bool { return exists(ready) })
	time.Sleep(10 * time.Second)

	everything := proctree.Find(func(int) bool { return true })
	ours, ranks := []int{supervisor}, 0
	for _, p := range everything.Measure().Processes {
		if strings.HasSuffix(strings.Join(proctree.Arguments(p.PID), " "), ready) {
			ranks++
		} else if p.Parent == supervisor {
			ours = append(ours, p.PID)
		}
	}
	everything.Close()
	if ranks != 64 || len(ours) != 3 {
		b.Fatalf("%d ranks, and %d processes of unwaive's where the supervisor, the NVML child and the watchdog are expected", ranks, len(ours))
	}
	before, peerBefore := costOf(ours...), costOf(peer)
	var memory []float64
	var proportional float64
	for b.Loop() {
		time.Sleep(time.Second)
		now := costOf(ours...)
		memory, proportional = append(memory, now.resident), max(proportional, now.proportional)
	}
	used, peerUsed := costOf(ours...).cpu-before.cpu, costOf(peer).cpu-peerBefore.cpu
	firstHalf, _ := stats.Max(memory[:(len(memory)+1)/2])
	secondHalf, _ := stats.Max(memory[len(memory)/2:])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*used.Seconds()/b.Elapsed().Seconds(), "%core")
	b.ReportMetric(100*peerUsed.Seconds()/b.Elapsed().Seconds(), "%core-top")
	b.ReportMetric(firstHalf, "rss-MiB-1st-half")
	b.ReportMetric(secondHalf, "rss-MiB-2nd-half")
	b.ReportMetric(proportional, "pss-MiB")
}

// Each workload writes what it measured of itself to the file that it is given.
const (
	// computing keeps every core busy. It reports wall time over CPU time, which
	// shows what was taken from it and cancels the drift of a shared machine's speed.
	computing = `import os, sys, time
cores = len(os.sched_getaffinity(0))
first = all(os.fork() for _ in range(cores - 1))
began, cpu = time.monotonic(), time.process_time()
while time.process_time() - cpu < 5: sum(range(10**5))
share = (time.monotonic() - began) / (time.process_time() - cpu)
if first:
    for _ in range(cores - 1): os.wait()
print(share, file=open(sys.argv[1], "a"))`
	// logging writes a million lines one by one, and reports the time that it took.
	logging = `import os, sys, time
line = b"[TRT-LLM] [I] iteration done, " + b"x" * 169 + b"\n"
began = time.monotonic()
for _ in range(10**6): os.write(1, line)
print(time.monotonic() - began, file=open(sys.argv[1], "a"))`
)

// BenchmarkSlowdown runs a workload bare and supervised in turn, and compares the medians.
func BenchmarkSlowdown(b *testing.B) {
	for _, workload := range []struct{ name, program string }{{"computing", computing}, {"logging", logging}} {
		b.Run(workload.name, func(b *testing.B) {
			env, python := eightGPUs(b), testenv.Python(b)
			measure := func(command func(report string) *exec.Cmd) float64 {
				dir := b.TempDir()
				started := command(dir + "/report")
				if err := started.Run(); err != nil {
					b.Fatal(err)
				}
				// The logs are large, and their write-back would slow the next run.
				_ = os.RemoveAll(started.Args[3])
				mean, err := stats.Mean(stats.LoadRawData(strings.Fields(textOf(dir, "report"))))
				if err != nil {
					b.Fatal(err)
				}
				return mean
			}
			var bare, supervised []float64
			for b.Loop() {
				bare = append(bare, measure(func(report string) *exec.Cmd {
					return exec.Command("sh", "-c", `exec "$@" >"$0/log" 2>&1`, b.TempDir(), python, "-c", workload.program, report)
				}))
				supervised = append(supervised, measure(func(report string) *exec.Cmd {
					return unwaiveRun(b, testenv.Binary(b), env, 1, python, "-c", workload.program, report)
				}))
			}
			with, _ := stats.Median(supervised)
			without, _ := stats.Median(bare)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(with/without-1), "%slower")
		})
	}
}

// BenchmarkFurtherRun takes the difference between a batch of one run and a
// batch of 51, so that start-up cancels out.
func BenchmarkFurtherRun(b *testing.B) {
	const further = 50
	env, program := eightGPUs(b), testenv.Program(b, "true")
	timed := func(work func() error) float64 {
		began := time.Now()
		if err := work(); err != nil {
			b.Fatal(err)
		}
		return time.Since(began).Seconds() * 1000
	}
	cpu := func(done *exec.Cmd) float64 {
		return (done.ProcessState.UserTime() + done.ProcessState.SystemTime()).Seconds() * 1000
	}
	figures := map[string][]float64{}
	note := func(unit string, value float64) { figures[unit] = append(figures[unit], value) }
	for b.Loop() {
		one, many := unwaiveRun(b, testenv.Binary(b), env, 1, program), unwaiveRun(b, testenv.Binary(b), env, 1+further, program)
		note("ms/run", (timed(many.Run)-timed(one.Run))/further)
		note("cpu-ms/run", (cpu(many)-cpu(one))/further)
		note("ms/run-hyperfine", hyperfine(b, program))
		file := filepath.Join(b.TempDir(), "record")
		note("ms/synced-file", timed(func() error { return atomicfile.Write(file, make([]byte, 2000)) }))
		note("ms/nvml-start", timed(func() error {
			gpus := nvml.Start(nvml.Options{Env: env})
			defer gpus.Close()
			if inventory := gpus.Inventory(); len(inventory.GPUs) != 8 {
				return fmt.Errorf("GPUs: %+v", inventory)
			}
			return nil
		}))
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range figures {
		median, _ := stats.Median(values)
		b.ReportMetric(median, unit)
	}
}

// hyperfine returns the milliseconds that a bare exec of the program takes.
func hyperfine(b *testing.B, program string) float64 {
	dir := b.TempDir()
	err := exec.Command(testenv.Program(b, "hyperfine"), "-N", "--runs", "50", "--export-json", dir+"/report", program).Run()
	var report struct{ Results []struct{ Mean float64 } }
	if err != nil || json.Unmarshal([]byte(textOf(dir, "report")), &report) != nil || len(report.Results) != 1 {
		b.Fatalf("hyperfine: %v", err)
	}
	return report.Results[0].Mean * 1000
}
