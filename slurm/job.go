package slurm

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// JobID is Slurm's number for a job; 0 is none.
type JobID uint32

func (id JobID) String() string { return strconv.FormatUint(uint64(id), 10) }

func parseJobID(text string) (JobID, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return JobID(id), err == nil && id > 0
}

func joinIDs(jobs []JobID, separator string) string {
	texts := make([]string, len(jobs))
	for i, id := range jobs {
		texts[i] = id.String()
	}
	return strings.Join(texts, separator)
}

// State is a job's state, or a flag that Slurm prints in its place.
type State string

// The states that callers tell apart. https://slurm.schedmd.com/job_state_codes.html has all.
const (
	Pending     State = "PENDING"
	Running     State = "RUNNING"
	Completing  State = "COMPLETING"
	Requeued    State = "REQUEUED"
	Completed   State = "COMPLETED"
	Failed      State = "FAILED"
	Timeout     State = "TIMEOUT"
	OutOfMemory State = "OUT_OF_MEMORY"
	Cancelled   State = "CANCELLED"
	NodeFail    State = "NODE_FAIL"
	BootFail    State = "BOOT_FAIL"
	Preempted   State = "PREEMPTED"
	Deadline    State = "DEADLINE"
)

// Final reports whether the job's processes are gone for good. A state that a
// later release adds is not final, so the job is waited for.
func (s State) Final() bool {
	return slices.Contains([]State{Completed, Failed, Timeout, OutOfMemory, Cancelled, NodeFail, BootFail, Preempted, Deadline}, s)
}

// Queued reports whether the job waits to start, or to start again.
func (s State) Queued() bool {
	return slices.Contains([]State{Pending, Requeued, "REQUEUE_HOLD", "REQUEUE_FED", "SPECIAL_EXIT", "RESV_DEL_HOLD", "EXPEDITING"}, s)
}

// Job is what Slurm says of a job.
type Job struct {
	ID    JobID  `json:"id"`
	Name  string `json:"name,omitempty"`
	State State  `json:"state,omitempty"`
	// Reason says why it is pending, or why it failed.
	Reason string `json:"reason,omitempty"`
	// Nodes is empty for a job that never had any.
	Nodes   []string      `json:"nodes,omitempty"`
	Start   time.Time     `json:"start,omitzero"`
	End     time.Time     `json:"end,omitzero"`
	Elapsed time.Duration `json:"elapsed_ns,omitempty"`
	// Restarts and Preempted are known only from the queue. A job is Preempted
	// from the start of its grace time, while it still counts as running.
	Restarts  int  `json:"restarts,omitempty"`
	Preempted bool `json:"preempted,omitempty"`
	// CancelledBy is a user id. It and OutOfMemory are known only from accounting.
	CancelledBy *int `json:"cancelled_by,omitempty"`
	// OutOfMemory lists the steps that ended so, whatever the job's own state.
	OutOfMemory []Step `json:"out_of_memory,omitempty"`
}

// Step is one step of a job.
type Step struct {
	// ID is JOB.STEP.
	ID    string   `json:"id"`
	Nodes []string `json:"nodes,omitempty"`
}

// parseTime reads seconds since 1970, which SLURM_TIME_FORMAT asks for.
func parseTime(text string) time.Time {
	const year3000 = 32503680000
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil || seconds <= 0 || seconds > year3000 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

// parseDuration reads [[days-]hours:]minutes:seconds. Anything else, such as
// UNLIMITED, is 0.
func parseDuration(text string) time.Duration {
	parts := strings.Split(strings.Replace(text, "-", ":", 1), ":")
	units := []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	if len(parts) < 2 || len(parts) > len(units) {
		return 0
	}
	var total time.Duration
	for i, unit := range units[len(units)-len(parts):] {
		count, err := strconv.ParseUint(parts[i], 10, 16)
		if err != nil {
			return 0
		}
		total += time.Duration(count) * unit
	}
	return total
}

func parseNodes(text string) []string {
	if strings.ContainsAny(text, " (") || text == "None" { // "None assigned", "(null)"
		return nil
	}
	nodes, _ := ExpandHosts(text)
	return nodes
}

// fields splits a row whose last field may itself hold the separator.
func fields(line string, count int) ([]string, bool) {
	parts := strings.SplitN(line, "|", count)
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return parts, len(parts) == count
}
