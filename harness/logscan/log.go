package logscan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/unwaive/unwaive/harness/record"
)

// Log is what one file says.
type Log struct {
	Name string
	// Err says why the file could not be read to its end.
	Err error

	cause, fatal            *event
	lastPhase               string
	modified                time.Time
	benchmarks              []record.Benchmark
	notRun, workloadChanged *record.Evidence
}

// Problem is Err with the file's name, or nil.
func (l Log) Problem() error {
	if l.Err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", l.Name, l.Err)
}

// Report judges the file on its own.
func (l Log) Report() record.LogReport { return Combine([]Log{l}) }

// Combine judges the logs of one run together.
func Combine(logs []Log) record.LogReport {
	var report record.LogReport
	var causes, fatals []*event
	var newest time.Time
	for _, log := range logs {
		if log.cause != nil {
			causes = append(causes, log.cause)
		}
		if log.fatal != nil {
			fatals = append(fatals, log.fatal)
		}
		if log.lastPhase != "" && !log.modified.Before(newest) {
			report.Phase, newest = log.lastPhase, log.modified
		}
		report.Benchmarks = append(report.Benchmarks, log.benchmarks...)
		report.NotRun = cmp.Or(report.NotRun, log.notRun)
		report.WorkloadChanged = cmp.Or(report.WorkloadChanged, log.workloadChanged)
	}
	if cause := rootAcrossLogs(causes); cause != nil {
		report.Cause = cause.finding()
		if cause.phase != "" || len(logs) == 1 {
			report.Phase = cause.phase
		}
	}
	if fatal := rootAcrossLogs(fatals); fatal != nil {
		report.Fatal = fatal.finding()
	}
	return report
}
