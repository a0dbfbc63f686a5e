package slurm

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A field with no width is printed whole. The name is last, since it may hold a |.
const queueFormat = "JobID:|,State:|,NodeList:|,StartTime:|,EndTime:|,TimeUsed:|,RestartCnt:|,PreemptTime:|,Reason:|,Name:"

// Queue returns, in one request, the user's jobs whose name starts with prefix.
// The controller keeps a job for some minutes (MinJobAge) after it has ended.
func (c Client) Queue(ctx context.Context, prefix string) ([]Job, error) {
	output, err := c.run(ctx, "squeue", "--noheader", "--all", "--states=all", "--user="+strconv.Itoa(os.Getuid()), "--Format="+queueFormat)
	if err != nil {
		return nil, err
	}
	return parseQueue(output, prefix)
}

// parseQueue fails on a row of ours that it cannot read, because a job that is
// left out counts as ended. Other rows may hold anything.
func parseQueue(output, prefix string) ([]Job, error) {
	var jobs []Job
	for line := range strings.Lines(output) {
		row, whole := fields(line, 10)
		if !strings.HasPrefix(strings.TrimSpace(line[strings.LastIndexByte(line, '|')+1:]), prefix) {
			continue
		}
		id, numbered := parseJobID(row[0])
		if !whole || !numbered || row[1] == "" {
			return nil, &commandError{ErrNoAnswer, fmt.Sprintf("squeue printed a row that cannot be read: %.200q", line)}
		}
		// A reason may hold a | too; our own names do not.
		rest := row[8] + "|" + row[9]
		split := strings.LastIndexByte(rest, '|')
		job := Job{
			ID: id, State: State(row[1]), Nodes: parseNodes(row[2]), Elapsed: parseDuration(row[5]),
			Reason: rest[:split], Name: strings.TrimSpace(rest[split+1:]), Preempted: !parseTime(row[7]).IsZero(),
		}
		job.Restarts, _ = strconv.Atoi(row[6])
		if job.Reason == "None" {
			job.Reason = ""
		}
		// Until they have happened, both times are estimates.
		if !job.State.Queued() {
			job.Start = parseTime(row[3])
		}
		if job.State.Final() {
			job.End = parseTime(row[4])
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// History returns what accounting holds on the jobs: one entry for each time
// that a job was queued, oldest first. It fails where accounting is off.
func (c Client) History(ctx context.Context, jobs ...JobID) ([]Job, error) {
	var history []Job
	for chunk := range slices.Chunk(jobs, idsPerCommand) {
		output, err := c.run(ctx, "sacct", "--noheader", "--parsable2", "--duplicates", "--jobs="+joinIDs(chunk, ","),
			"--format=JobIDRaw,State,NodeList,Start,End,Elapsed,JobName")
		if err != nil {
			return nil, err
		}
		history = append(history, parseHistory(output)...)
	}
	return history, nil
}

// parseHistory leaves out ExitCode: it is 0:0 for a job that was killed, and
// releases up to 25.05 print exit status 137 as 9.
func parseHistory(output string) []Job {
	var jobs []Job
	for line := range strings.Lines(output) {
		row, whole := fields(line, 7)
		number, _, isStep := strings.Cut(row[0], ".")
		id, numbered := parseJobID(number)
		if !whole || !numbered {
			continue
		}
		state, user, _ := strings.Cut(row[1], " by ")
		if isStep {
			if last := len(jobs) - 1; last >= 0 && jobs[last].ID == id && State(state) == OutOfMemory {
				jobs[last].OutOfMemory = append(jobs[last].OutOfMemory, Step{ID: row[0], Nodes: parseNodes(row[2])})
			}
			continue
		}
		job := Job{
			ID: id, State: State(state), Nodes: parseNodes(row[2]),
			Start: parseTime(row[3]), End: parseTime(row[4]), Elapsed: parseDuration(row[5]), Name: row[6],
		}
		if uid, err := strconv.Atoi(user); err == nil {
			job.CancelledBy = &uid
		}
		jobs = append(jobs, job)
	}
	return jobs
}
