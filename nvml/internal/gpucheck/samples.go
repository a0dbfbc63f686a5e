//go:build linux && cgo

package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/nvml"
)

const mebibyte = 1 << 20

// A figure is a column of nvidia-smi, and our own value in its unit.
type figure struct {
	column string
	// slack allows for rounding, and for change between the readings.
	slack float64
	ours  func(record.GPU, record.GPUSample) *float64
}

var figures = []figure{
	{"memory.total", 1, func(g record.GPU, _ record.GPUSample) *float64 { return scaled(g.MemoryTotal, mebibyte) }},
	{"memory.used", 16, func(_ record.GPU, s record.GPUSample) *float64 { return scaled(s.MemoryUsed, mebibyte) }},
	{"utilization.gpu", 10, func(_ record.GPU, s record.GPUSample) *float64 { return scaled(s.Utilization, 1) }},
	{"utilization.memory", 10, func(_ record.GPU, s record.GPUSample) *float64 { return scaled(s.MemoryUtilization, 1) }},
	{"power.draw", 20, func(_ record.GPU, s record.GPUSample) *float64 { return scaled(s.PowerMilliwatts, 1000) }},
	{"clocks.sm", 50, func(_ record.GPU, s record.GPUSample) *float64 { return scaled(s.SMClockMHz, 1) }},
	{"clocks.mem", 50, func(_ record.GPU, s record.GPUSample) *float64 { return scaled(s.MemoryClockMHz, 1) }},
}

func scaled[T uint32 | uint64](value *T, unit float64) *float64 {
	if value == nil {
		return nil
	}
	return new(float64(*value) / unit)
}

func smiCommand(extra ...string) *exec.Cmd {
	query := "--query-gpu=uuid,name,driver_version"
	for _, f := range figures {
		query += "," + f.column
	}
	return exec.Command("nvidia-smi", append([]string{query, "--format=csv,noheader,nounits"}, extra...)...)
}

type smiRow struct {
	name, driver string
	figures      []string
}

// readSMI returns nvidia-smi's rows by UUID.
func readSMI() (map[string]smiRow, error) {
	output, err := smiCommand().Output()
	if err != nil {
		return nil, fmt.Errorf("nvidia-smi: %w: %s", err, output)
	}
	reader := csv.NewReader(strings.NewReader(string(output)))
	reader.TrimLeadingSpace, reader.FieldsPerRecord = true, 3+len(figures)
	lines, err := reader.ReadAll()
	rows := map[string]smiRow{}
	for _, line := range lines {
		rows[line[0]] = smiRow{name: line[1], driver: line[2], figures: line[3:]}
	}
	return rows, err
}

// checkSamples takes a sample between two readings of nvidia-smi.
func checkSamples() (err error) {
	monitor := nvml.Start(nvml.Options{})
	defer monitor.Close()
	inventory := monitor.Inventory()
	if len(inventory.GPUs) == 0 {
		return errors.New(inventory.Unavailable)
	}
	began := time.Now()
	session := monitor.Begin(time.Second)
	beginTook := time.Since(began)
	if err := allocate(heldBytes); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	time.Sleep(time.Second) // clocks and power rise with a new context
	first, firstErr := readSMI()
	samples := session.Sample()
	second, secondErr := readSMI()
	began = time.Now()
	report := session.End()
	fmt.Printf("readings around a run: %s before, %s after\n", beginTook.Round(time.Microsecond), time.Since(began).Round(time.Microsecond))
	for _, warning := range report.Warnings {
		fmt.Println("note:", warning)
	}
	problems := []error{firstErr, secondErr}
	for i, usage := range report.GPUs {
		problems = append(problems, compare(usage.GPU, inventory.Driver, samples[i], first[usage.UUID], second[usage.UUID]))
	}
	return errors.Join(problems...)
}

func compare(gpu record.GPU, driver string, sample record.GPUSample, first, second smiRow) error {
	fmt.Printf("GPU %d: %s, driver %s\n", gpu.Index, gpu.Name, driver)
	if first.name != gpu.Name || first.driver != driver || first.figures == nil || second.figures == nil {
		return fmt.Errorf("GPU %d (%s) is %q with driver %q to nvidia-smi", gpu.Index, gpu.UUID, first.name, first.driver)
	}
	var problems []error
	for i, f := range figures {
		ours, shown := f.ours(gpu, sample), "none"
		if ours != nil {
			shown = fmt.Sprintf("%.0f", *ours)
		}
		fmt.Printf("  %-20s ours %-8s nvidia-smi %s, %s\n", f.column, shown, first.figures[i], second.figures[i])
		if !agrees(ours, first.figures[i], second.figures[i], f.slack) {
			problems = append(problems, fmt.Errorf("GPU %d differs in %s", gpu.Index, f.column))
		}
	}
	return errors.Join(problems...)
}

// agrees also wants no figure from us where nvidia-smi prints [N/A] or the like.
func agrees(ours *float64, first, second string, slack float64) bool {
	a, firstErr := strconv.ParseFloat(first, 64)
	b, secondErr := strconv.ParseFloat(second, 64)
	if firstErr != nil || secondErr != nil {
		return ours == nil
	}
	return ours != nil && *ours >= min(a, b)-slack && *ours <= max(a, b)+slack
}
