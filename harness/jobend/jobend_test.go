package jobend

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/conclude"
	"github.com/unwaive/unwaive/harness/jobstore"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/slurm"
)

func TestEveryEndingHasItsOutcome(t *testing.T) {
	const owner, segfault = 1000, "Fatal Python error: Segmentation fault\n"
	exited := func(code int) *jobstore.Sighting { return &jobstore.Sighting{Exit: &record.Exit{Code: code}} }
	signalled := func(code int, logSize int) *jobstore.Sighting {
		return &jobstore.Sighting{Exit: &record.Exit{Code: code}, Interrupted: true, LogSizes: map[string]int64{record.OutputLog: int64(logSize)}}
	}
	in := func(state slurm.State) slurm.Job { return slurm.Job{State: state, Nodes: []string{"n1"}} }
	reader, err := conclude.NewReader(configs.Default())
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		facts Facts
		log   string
		want  record.Outcome
	}{
		"completed":                         {Facts{Job: in(slurm.Completed), Seen: exited(0)}, "", record.Pass},
		"completed, with nobody to see it":  {Facts{Job: in(slurm.Completed)}, "", record.Unknown},
		"forgotten":                         {Facts{}, "", record.Unknown},
		"node lost after a pass":            {Facts{Job: in(slurm.NodeFail), Seen: exited(0)}, "", record.Pass},
		"node lost after a silent failure":  {Facts{Job: in(slurm.NodeFail), Seen: exited(1)}, "", record.Unknown},
		"node lost":                         {Facts{Job: in(slurm.NodeFail)}, "", record.Infra},
		"boot failed":                       {Facts{Job: in(slurm.BootFail)}, "", record.Infra},
		"node lost after a crash":           {Facts{Job: in(slurm.NodeFail)}, segfault, record.Crash},
		"preempted, and crashed from it":    {Facts{Job: in(slurm.Preempted), Seen: signalled(139, 0)}, segfault, record.Infra},
		"preempted after a crash":           {Facts{Job: in(slurm.Preempted), Seen: signalled(143, len(segfault))}, segfault, record.Crash},
		"ended in its grace time":           {Facts{Job: slurm.Job{State: slurm.Failed, Preempted: true}, Seen: signalled(143, 0)}, "", record.Infra},
		"time limit":                        {Facts{Job: in(slurm.Timeout), Seen: signalled(0, 0)}, "", record.Timeout},
		"time limit, by its notice alone":   {Facts{Notice: slurm.Notice{State: slurm.Timeout}}, "", record.Timeout},
		"deadline":                          {Facts{Job: in(slurm.Deadline)}, "", record.Timeout},
		"requeued, then withdrawn":          {Facts{Job: in(slurm.Requeued), Notice: slurm.Notice{State: slurm.Cancelled}}, "", record.Infra},
		"out of memory, with its agent":     {Facts{Job: in(slurm.OutOfMemory)}, "", record.HostOOM},
		"polled memory limit":               {Facts{Job: slurm.Job{State: slurm.Cancelled, CancelledBy: new(0)}, Notice: slurm.Notice{State: slurm.OutOfMemory}}, "", record.HostOOM},
		"a step out of memory":              {Facts{Job: slurm.Job{State: slurm.Completed, OutOfMemory: []slurm.Step{{ID: "1.0"}}}, Seen: exited(0)}, "", record.HostOOM},
		"cancelled by its user":             {Facts{Job: slurm.Job{State: slurm.Cancelled, CancelledBy: new(owner)}, Seen: signalled(143, 0)}, "", record.Unknown},
		"cancelled, and exited 0":           {Facts{Job: in(slurm.Cancelled), Seen: signalled(0, 0)}, "", record.Unknown},
		"cancelled by an administrator":     {Facts{Job: slurm.Job{State: slurm.Cancelled, CancelledBy: new(0)}}, "", record.Cancelled},
		"cancelled with its batch":          {Facts{Job: in(slurm.Cancelled), CancelledByUs: true, Seen: signalled(143, 0)}, "", record.Cancelled},
		"failed as its batch was cancelled": {Facts{Job: in(slurm.Cancelled), CancelledByUs: true, Seen: exited(1)}, "", record.Unknown},
		"hung before it was preempted":      {Facts{Job: in(slurm.Preempted), Seen: &jobstore.Sighting{Interrupted: true, Stopped: &record.Finding{Outcome: record.Hang}}}, "", record.Hang},
		"passed on other code":              {Facts{Seen: &jobstore.Sighting{Exit: &record.Exit{}, Foreign: &record.Finding{Outcome: record.Infra}}}, "", record.Infra},
	} {
		start := record.Start{Dir: t.TempDir(), Job: "1"}
		if err := os.WriteFile(filepath.Join(start.Dir, record.OutputLog), []byte(test.log), 0o666); err != nil {
			t.Fatal(err)
		}
		test.facts.UID = owner
		run := test.facts.Run(reader, start)
		if run.Outcome != test.want {
			t.Errorf("%s: got %+v, want %s", name, run.Finding, test.want)
		}
		if len(test.facts.Job.Nodes) > 0 && !strings.Contains(strings.Join(run.Warnings, "\n"), "no agent reported from n1") {
			t.Errorf("%s: the unwatched node is not mentioned in %q", name, run.Warnings)
		}
	}
}

func TestMergeTakesTheStartThatRan(t *testing.T) {
	job := &jobstore.Job{Folder: jobstore.Folder("b").Job(1), Receipt: &jobstore.Receipt{Job: 7}, Launch: &jobstore.Launch{}}
	row := func(state slurm.State) slurm.Job { return slurm.Job{ID: 7, Name: job.Folder.Name(), State: state} }
	restarted := &slurm.Job{ID: 7, State: slurm.Completed, Restarts: 1}
	for name, test := range map[string]struct {
		queued  *slurm.Job
		history []slurm.Job
		want    slurm.State
	}{
		"requeued for a lost node":   {restarted, []slurm.Job{row(slurm.NodeFail), row(slurm.Completed)}, slurm.NodeFail},
		"requeued, no accounting":    {restarted, nil, slurm.Requeued},
		"forgotten by the queue":     {nil, []slurm.Job{row(slurm.Timeout)}, slurm.Timeout},
		"accounting lags":            {&slurm.Job{ID: 7, State: slurm.Failed}, []slurm.Job{row(slurm.Running)}, slurm.Failed},
		"another job has had its id": {nil, []slurm.Job{{ID: 7, Name: "other", State: slurm.NodeFail}}, ""},
	} {
		if got := Merge(job, test.queued, test.history).State; got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
	for _, state := range []slurm.State{slurm.Pending, slurm.Running, slurm.Completing, "SOMETHING_NEW"} {
		if Ended(&slurm.Job{State: state}, job.Launch) {
			t.Errorf("a %s job counts as ended", state)
		}
	}
}
