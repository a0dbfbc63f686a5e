package logscan

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/unwaive/unwaive/harness/record"
)

// labelledLogs is kept outside the repository.
const labelledLogs = "../../../shared/logs"

// eachLabelled gives check each log of a table, with the cells after its name.
func eachLabelled(t *testing.T, table string, check func(name string, report record.LogReport, cells []string)) {
	text, err := os.ReadFile(filepath.Join(labelledLogs, table))
	if os.IsNotExist(err) {
		t.Skip("the labelled logs are not beside this checkout")
	}
	must(t, err)
	for _, row := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		logs, err := builtIn().ScanPath(filepath.Join(labelledLogs, cells[0]))
		must(t, err)
		check(cells[0], Combine(logs), cells[1:])
	}
}

func TestLabelledCauses(t *testing.T) {
	eachLabelled(t, "labels.tsv", func(name string, report record.LogReport, cells []string) {
		if cause, line := causeAndLine(report); cause != cells[0] || strconv.Itoa(line) != cells[1] {
			t.Errorf("%s: %s at line %d, want %s at %s", name, cause, line, cells[0], cells[1])
		}
	})
}

func agrees[T int | float64](figure *T, cell string) bool {
	want, err := strconv.ParseFloat(cell, 64)
	return figure == nil && err != nil || figure != nil && err == nil && float64(*figure) == want
}

func TestLabelledResults(t *testing.T) {
	eachLabelled(t, "bench.tsv", func(name string, report record.LogReport, cells []string) {
		if len(report.Benchmarks) != 1 {
			t.Fatalf("%s: %d blocks", name, len(report.Benchmarks))
		}
		b := report.Benchmarks[0]
		if !agrees(b.Total, cells[0]) || !agrees(b.Successful, cells[1]) || !agrees(b.Failed, cells[2]) ||
			!agrees(b.OutputThroughput, cells[3]) || !agrees(b.TotalThroughput, cells[4]) {
			t.Errorf("%s: %s, want %v", name, figures(report.Benchmarks), cells[:5])
		}
	})
}
