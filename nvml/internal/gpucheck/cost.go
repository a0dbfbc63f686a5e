//go:build linux && cgo

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/unwaive/unwaive/harness/record"
)

const (
	maxCorePercent = 0.5
	maxMemory      = 30 * mebibyte
	settleTime     = 3 * time.Second
	startPatience  = time.Minute
)

// usage is that of a process and its children.
type usage struct {
	cpu time.Duration
	// proportional splits each page among the processes that share it, such as
	// the binary's own among unwaive and its helpers.
	proportional, resident uint64
}

// measure leaves out the workload, which is a `sleep`.
func measure(root int) (usage, error) {
	processes, err := procfs.AllProcs()
	var sum usage
	for _, process := range processes {
		stat, statErr := process.Stat()
		if statErr != nil || (stat.PID != root && stat.PPID != root) || stat.Comm == "sleep" {
			continue
		}
		var cpu unix.Timespec
		clockErr := unix.ClockGettime(int32(^stat.PID<<3|2), &cpu) // as clock_getcpuclockid(3) names it
		memory, memoryErr := process.ProcSMapsRollup()
		err = errors.Join(err, clockErr, memoryErr)
		sum = usage{sum.cpu + time.Duration(cpu.Nano()), sum.proportional + memory.Pss, sum.resident + memory.Rss}
	}
	return sum, err
}

// checkCost watches a run of `sleep` beside nvidia-smi polling the same figures.
func checkCost(unwaive string, window time.Duration) error {
	ledger, err := os.MkdirTemp("", "gpucheck")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(ledger) }()
	seconds := strconv.Itoa(int((window + 2*startPatience).Seconds()))
	rivals := []*exec.Cmd{runOnce(unwaive, ledger, "sleep", seconds), smiCommand("--loop=1")}
	for _, command := range rivals {
		if err := command.Start(); err != nil {
			return err
		}
		defer func() {
			_ = command.Process.Signal(syscall.SIGTERM)
			_ = command.Wait()
		}()
	}
	for deadline := time.Now().Add(startPatience); ; time.Sleep(100 * time.Millisecond) {
		if _, err := readRecord[record.Start](ledger, record.StartFile); err == nil {
			break
		} else if time.Now().After(deadline) {
			return fmt.Errorf("the run does not start: %w", err)
		}
	}
	time.Sleep(settleTime)
	var before, after [2]usage
	if err := measureBoth(rivals, &before); err != nil {
		return err
	}
	time.Sleep(window)
	if err := measureBoth(rivals, &after); err != nil {
		return err
	}
	percent := func(i int) float64 { return 100 * float64(after[i].cpu-before[i].cpu) / float64(window) }
	for i, name := range []string{"unwaive, helpers included", "nvidia-smi --loop=1"} {
		fmt.Printf("%-26s %.3f%% of a core, %.1f MiB proportional, %.1f MiB resident\n",
			name, percent(i), float64(after[i].proportional)/mebibyte, float64(after[i].resident)/mebibyte)
	}
	if percent(0) >= maxCorePercent || after[0].proportional >= maxMemory {
		return fmt.Errorf("the limits are %.1f%% and %d MiB", maxCorePercent, maxMemory/mebibyte)
	}
	return nil
}

func measureBoth(rivals []*exec.Cmd, into *[2]usage) (err error) {
	for i, command := range rivals {
		if into[i], err = measure(command.Process.Pid); err != nil || into[i].resident == 0 {
			return errors.Join(fmt.Errorf("%s has ended, or cannot be measured", command.Path), err)
		}
	}
	return nil
}
