//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/ledger"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv"
)

const benchCases = 1000

// BenchmarkLargeLedger times the text summaries of the built binary, with the
// index built. Its peer is find, which only takes the size and time of each record.
func BenchmarkLargeLedger(b *testing.B) {
	binary := testenv.Binary(b)
	for _, kind := range []struct {
		name string
		fill func(b *testing.B, store *ledger.Ledger, runsPerCase int)
	}{{"run-folders", fillRunFolders}, {"build-files", fillBuildFiles}} {
		for _, runs := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", kind.name, runs), func(b *testing.B) {
				dir := b.TempDir()
				store, err := ledger.Open(filepath.Join(dir, ".unwaive"))
				if err != nil {
					b.Fatal(err)
				}
				kind.fill(b, store, runs/benchCases)
				syscall.Sync()
				for _, command := range [][]string{{"report"}, {"soak", "status"}} {
					b.Run(strings.Join(command, "-"), func(b *testing.B) { benchCommand(b, dir, binary, command) })
				}
			})
		}
	}
}

func benchCommand(b *testing.B, dir, binary string, args []string) {
	first := measure(b, dir, binary, args...)
	if shown := strings.Count(first.output, "  B200  "); shown != benchCases {
		b.Fatalf("%d cases are shown, want %d", shown, benchCases)
	}
	var own, peer usage
	for b.Loop() {
		run := measure(b, dir, binary, args...)
		b.StopTimer()
		if run.output != first.output {
			b.Fatal("the index changes the output")
		}
		own.cpu, own.peakMiB = own.cpu+run.cpu, max(own.peakMiB, run.peakMiB)
		peer.wall += measure(b, dir, "find", ".unwaive", "-name", "*.json", "-size", "0").wall
		b.StartTimer()
	}
	b.ReportMetric(own.cpu.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(own.peakMiB, "peak-MiB")
	b.ReportMetric(b.Elapsed().Seconds()/peer.wall.Seconds(), "x-find")
	b.ReportMetric(first.wall.Seconds(), "s-unindexed")
	b.ReportMetric(first.peakMiB, "MiB-unindexed")
}

type usage struct {
	output    string
	wall, cpu time.Duration
	peakMiB   float64
}

func measure(b *testing.B, dir, program string, args ...string) usage {
	b.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	began := time.Now()
	output, err := cmd.CombinedOutput()
	if status := cmd.ProcessState.ExitCode(); status != exitGood && status != exitNegative {
		b.Fatalf("%v: %s", err, output)
	}
	used, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	return usage{string(output), time.Since(began), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), float64(used.Maxrss) / 1024}
}

// benchResult fails every tenth case now and then, and makes every fifth a benchmark.
func benchResult(number, run int) record.BuildResult {
	result := record.BuildResult{Case: fmt.Sprintf("accuracy/test_llm.py::TestModel%d::test_decode[tp%d-overlap]", number/10, number), Outcome: record.Pass, Seconds: 80}
	if number%5 == 0 {
		key := &record.HistoryKey{TestCaseName: fmt.Sprint("server-", number), GPUType: "b200", Runtime: "aggr_server"}
		result.Plan = &record.Plan{Kind: record.PerfCase, GPUs: 4, Nodes: 1, Clients: []record.Client{{NumPrompts: 512, History: key, GatingMetrics: []string{"d_metric_0"}}}}
		block := record.Benchmark{Successful: new(512), OutputThroughput: new(1000.0), Metrics: map[string]float64{}}
		for metric := range 16 {
			block.Metrics[fmt.Sprint("d_metric_", metric)] = 1000 + float64(run*metric%37)/4
		}
		result.Benchmarks = []record.Benchmark{block}
	}
	if number%10 == 3 && run%7 == 2 {
		result.Outcome, result.Signature = record.Crash, "RuntimeError: cannot finish shrink yet"
	}
	return result
}

func benchBuild(run, runsPerCase int) record.Build {
	build := record.Build{
		Key: fmt.Sprint("ci", run), URL: fmt.Sprintf("https://ci.example.com/job/post/%d/", run+1), Pipeline: "post", Number: run + 1, Platform: "B200",
		Commit: fmt.Sprintf("%040x", run), Node: fmt.Sprint("node", run%16), Time: time.Now().Add(time.Duration(run-runsPerCase) * 3 * time.Hour).UTC(),
	}
	for number := range benchCases {
		build.Results = append(build.Results, benchResult(number, run))
	}
	return build.Sealed()
}

func fillBuildFiles(b *testing.B, store *ledger.Ledger, runsPerCase int) {
	for run := range runsPerCase {
		if _, err := store.AddBuild(benchBuild(run, runsPerCase)); err != nil {
			b.Fatal(err)
		}
	}
}

// fillRunFolders makes reruns, and the last tenth soak runs. It writes the files
// itself, since the ledger would sync each one to disk.
func fillRunFolders(b *testing.B, store *ledger.Ledger, runsPerCase int) {
	write := func(path string, document any) {
		data, err := json.MarshalIndent(document, "", " ")
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
			b.Fatal(err)
		}
	}
	for attempt := range runsPerCase {
		build := benchBuild(attempt, runsPerCase)
		for position := range build.Results {
			run := build.Run(position)
			run.CI, run.Job, run.Exit, run.Log = nil, "", &record.Exit{}, record.OutputLog
			run.Nodes = []record.Node{{Format: record.Format, Name: build.Node, Host: record.HostMemory{Peak: new(uint64(1 << 36)), Headroom: new(0.5)}}}
			if attempt < runsPerCase*9/10 {
				run.Purpose, run.Commit = record.Rerun, strings.Repeat("a", 40)
			}
			dir := store.RunDir(run.Case, run.RunID)
			write(filepath.Join(dir, record.StartFile), run.Start)
			write(filepath.Join(dir, record.RunFile), run)
			write(filepath.Join(store.Root(), "claims", ledger.Folder(run.Case), run.RunID+".json"), run.Start)
		}
	}
}
