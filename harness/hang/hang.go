// Package hang decides whether a run is stuck, from its logs and from the
// samples of one node or many. It does no I/O and reads no clock.
package hang

import (
	"fmt"
	"time"

	"github.com/unwaive/unwaive/harness/logscan"
	"github.com/unwaive/unwaive/harness/record"
)

// Activity counts as progress when it adds up to these rates over the whole
// hang limit, so that a trickle cannot keep a dead run alive.
const (
	// quietByteRate is for I/O and for growth in memory, in bytes a second.
	quietByteRate = 32 << 10
	// noisyByteRate replaces it when heartbeats or a spinning GPU suggest polling.
	noisyByteRate = 1 << 20
	// minGrowth is more than the small programs that a polling script starts.
	minGrowth = 2 << 20
	// cpuShare is of one core.
	cpuShare = 0.05
)

const (
	// spinningUtilization is the percentage from which a GPU is kept busy.
	spinningUtilization = 90
	// memorySwing is the change, in points of memory utilisation, that shows real work.
	memorySwing = 3
	// inUseMemory is more than the driver reserves on an idle GPU.
	inUseMemory = 2 << 30
)

// Detector follows one run. Give it news with Logs and Sample, then call Check.
type Detector struct {
	limit        time.Duration
	lastProgress time.Time
	// worked is set by news of progress that Check has not yet dated.
	worked bool
	// heartbeats were printed since the last progress other than CPU use.
	heartbeats bool
	serving    bool
	phase      string
	lastLine   string
	nodes      map[string]*node
}

// node holds a host's latest sample, and the marks that progress is measured from.
type node struct {
	latest record.Sample
	mark   record.Activity
	// swings is each GPU's range of memory utilisation since the mark.
	swings map[int]span
}

type span struct{ low, high uint32 }

// New begins to follow a run that started at the given time.
func New(limit time.Duration, started time.Time) *Detector {
	return &Detector{limit: limit, lastProgress: started, nodes: map[string]*node{}}
}

// Logs takes the result of one poll of the run's logs.
func (d *Detector) Logs(progress logscan.Progress) {
	d.worked = d.worked || progress.Advanced
	d.heartbeats = d.heartbeats || progress.Heartbeat
	d.serving, d.phase = progress.Serving, progress.Phase
	if progress.LastLine != "" {
		d.lastLine = progress.LastLine
	}
}

// Sample takes a node's next sample. Its time is not used, so the nodes' clocks need not agree.
func (d *Detector) Sample(name string, sample record.Sample) {
	n := d.nodes[name]
	if n == nil {
		n = &node{mark: sample.Activity, swings: map[int]span{}}
		d.nodes[name] = n
	}
	if sample.GPUs == nil {
		// A sample written early, for news about memory, leaves the GPUs out.
		sample.GPUs = n.latest.GPUs
	}
	n.latest = sample
	for _, gpu := range sample.GPUs {
		if gpu.MemoryUtilization == nil {
			continue
		}
		now := *gpu.MemoryUtilization
		swing, known := n.swings[gpu.Index]
		if !known {
			swing = span{now, now}
		}
		n.swings[gpu.Index] = span{min(swing.low, now), max(swing.high, now)}
	}
}

// Check returns a finding once the run has made no progress for the limit.
func (d *Detector) Check(now time.Time) *record.Finding {
	spinning, inUse := d.gpus()
	rate := quietByteRate
	if d.heartbeats || spinning > 0 {
		rate = noisyByteRate
	}
	bytes := uint64(float64(rate) * d.limit.Seconds())
	// A rank that waits in a collective, and a server's idle loop, both burn CPU.
	cpuCounts := spinning == 0 && !d.heartbeats && (!d.serving || !inUse)
	computed := false
	for _, n := range d.nodes {
		d.worked = d.worked || n.moved(bytes)
		computed = computed || (cpuCounts && n.cpu().Seconds() >= cpuShare*d.limit.Seconds())
	}
	if d.worked || computed {
		for _, n := range d.nodes {
			n.remark(d.worked)
		}
		d.lastProgress, d.heartbeats, d.worked = now, false, false
	}
	if d.limit <= 0 || now.Sub(d.lastProgress) < d.limit {
		return nil
	}
	return d.finding(spinning)
}

func (d *Detector) gpus() (spinning int, inUse bool) {
	for _, n := range d.nodes {
		for _, gpu := range n.latest.GPUs {
			if gpu.Utilization != nil && *gpu.Utilization >= spinningUtilization {
				spinning++
			}
			inUse = inUse || (gpu.Utilization != nil && *gpu.Utilization > 0) || (gpu.MemoryUsed != nil && *gpu.MemoryUsed >= inUseMemory)
		}
	}
	return spinning, inUse
}

func (n *node) moved(bytes uint64) bool {
	for _, swing := range n.swings {
		if swing.high-swing.low >= memorySwing {
			return true
		}
	}
	now := n.latest.Activity
	return rise(n.mark.IOBytes, now.IOBytes) >= bytes || rise(n.mark.Resident, now.Resident) >= max(bytes, minGrowth)
}

func (n *node) cpu() time.Duration {
	return time.Duration(rise(n.mark.CPUMillis, n.latest.Activity.CPUMillis)) * time.Millisecond
}

// remark measures from here on. CPU use alone moves only its own mark: a
// spinning process would otherwise wipe out slow but real I/O each time.
func (n *node) remark(all bool) {
	if !all {
		n.mark.CPUMillis = n.latest.Activity.CPUMillis
		return
	}
	n.mark = n.latest.Activity
	clear(n.swings)
	for _, gpu := range n.latest.GPUs {
		if gpu.MemoryUtilization != nil {
			n.swings[gpu.Index] = span{*gpu.MemoryUtilization, *gpu.MemoryUtilization}
		}
	}
}

func rise(from, to uint64) uint64 { return to - min(from, to) }

// finding's signature has the phase and the manner of the hang, which tell a
// stuck collective from a stuck scheduler, and nothing that varies between runs.
func (d *Detector) finding(spinning int) *record.Finding {
	signature := "no progress"
	if d.phase != "" {
		signature += " during " + d.phase
	}
	var cpu time.Duration
	for _, n := range d.nodes {
		cpu += n.cpu()
	}
	detail := fmt.Sprintf("no progress in the logs, I/O, memory or GPU work for %s; CPU time used meanwhile: %s", d.limit, cpu)
	switch {
	case spinning > 0:
		signature += ", with GPUs spinning"
		detail += fmt.Sprintf("; GPUs at full utilisation with steady memory traffic: %d", spinning)
	case d.heartbeats:
		signature += ", with only heartbeats in the logs"
	}
	finding := &record.Finding{Outcome: record.Hang, Signature: signature, Evidence: []record.Evidence{{Text: detail}}}
	if d.lastLine != "" {
		finding.Evidence = append(finding.Evidence, record.Evidence{Text: "last line: " + d.lastLine})
	}
	return finding
}
