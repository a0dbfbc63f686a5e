package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/unwaive/unwaive/harness/hang"
	"github.com/unwaive/unwaive/harness/hostmem"
	"github.com/unwaive/unwaive/harness/logscan"
	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/record"
)

// supervision is the state of one call of Supervise.
type supervision struct {
	*recorder
	spec     Spec
	pace     *pace
	output   *output
	workload *proctree.Workload
	follower *logscan.Follower
	logs     logscan.Progress
	hangs    *hang.Detector
	steps    *steps
	statuses chan Status
	result   Result
	// logSizes are those that the samples have told so far.
	logSizes map[string]int64
	// signalled is set once the supervisor has sent a signal, after which a
	// SIGKILL in the run says nothing about memory.
	signalled bool
}

// Supervise runs the command until it ends, passes a limit or ctx ends, and
// returns when all of its processes are gone. An error means that the run could
// not be launched or recorded; the Result then has whatever is known.
func (a *Agent) Supervise(ctx context.Context, spec Spec) (Result, error) {
	if ctx.Err() != nil {
		return Result{Stop: stop(spec.RunDir, cancelled(ctx)), Node: record.Node{Format: record.Format, Name: nodeName()}}, nil
	}
	if err := a.checkSurvivors(); err != nil {
		return Result{}, err
	}
	file, err := appendTo(filepath.Join(spec.RunDir, record.OutputLog))
	if err != nil {
		return Result{}, err
	}
	defer file.Close()
	relay, err := startRelay(file)
	if err != nil {
		return Result{}, fmt.Errorf("cannot record the run: %w", err)
	}
	defer relay.close()
	s := &supervision{spec: spec, output: &output{file: file, relay: relay, limit: spec.Limits.Output}, follower: a.logs.Follow(spec.RunDir), statuses: make(chan Status, 1)}
	interval := newPace(spec.Limits.SampleInterval, spec.Limits.HangTimeout).interval
	if s.recorder, err = a.record(spec.RunDir, nodeName(), interval, hostmem.Options{Limit: spec.Limits.Memory, Job: spec.Job}); err != nil {
		return Result{}, err
	}
	if spec.Job {
		s.steps = followSteps(spec.RunDir, s.node.Name)
		defer s.steps.tree.Close()
	}
	if err = s.launch(relay.input); err == nil {
		shown := s.showProgress()
		err = s.stopIfUnrecorded(s.follow(ctx))
		a.keepSurvivors(s.clearUp())
		err = s.stopIfUnrecorded(cmp.Or(err, s.lastReading()))
		close(s.statuses)
		defer func() { <-shown }()
	}
	node, finishErr := s.finish()
	s.result.Node = node
	s.warnAboutMemory()
	return s.result, cmp.Or(err, finishErr)
}

func (s *supervision) launch(output *os.File) error {
	command := proctree.Command{Args: s.spec.Command, Dir: s.spec.Dir, Env: s.spec.Env, Output: output, Cgroup: s.memory.Cgroup()}
	if command.Env == nil {
		command.Env = os.Environ()
	}
	if s.spec.Limits.Memory > 0 {
		command.Confine = s.memory.Confine
	}
	var err error
	s.workload, err = proctree.Start(command)
	s.pace = newPace(s.spec.Limits.SampleInterval, s.spec.Limits.HangTimeout)
	s.hangs = hang.New(s.spec.Limits.HangTimeout, s.pace.began)
	return err
}

// showProgress keeps a stalled terminal from stalling the limits.
func (s *supervision) showProgress() <-chan struct{} {
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		for status := range s.statuses {
			if s.spec.Progress != nil {
				s.spec.Progress(status)
			}
		}
	}()
	return shown
}

// follow returns when the first process has ended, or the run has to be ended.
func (s *supervision) follow(ctx context.Context) error {
	var deadline <-chan time.Time
	if limit := s.spec.Limits.Timeout; limit > 0 {
		deadline = time.After(limit)
	}
	reading := time.NewTimer(firstLook)
	defer reading.Stop()
	for {
		var reason *record.Finding
		select {
		case <-s.workload.Done():
			return nil
		case <-ctx.Done():
			reason = cancelled(ctx)
		case <-deadline:
			reason = timedOut(s.spec.Limits.Timeout, s.logs)
		case <-reading.C:
			var err error
			if reason, err = s.read(); err != nil || s.memory.Exceeded() {
				return err
			}
			reading.Reset(s.pace.pause(s.memory.Patience()))
		}
		// A workload that has just ended by itself keeps its own result.
		if reason != nil && s.workload.Ending().Exit == nil {
			err := s.output.flush()
			s.result.Stop = stop(s.spec.RunDir, reason)
			return err
		}
	}
}

func (s *supervision) moment(fully bool) hostmem.Moment {
	moment := hostmem.Moment{Time: time.Now(), Usage: read(s.workload, fully), Outside: s.workload, Phase: s.logs.Phase, First: s.workload.PID()}
	if s.steps != nil {
		s.steps.addTo(&moment, fully)
	}
	if s.signalled {
		moment.KilledOrphans = 0
	} else {
		moment.Ending = s.workload.Ending()
	}
	return moment
}

// read takes one reading, and returns the reason to end the run if there is one.
func (s *supervision) read() (*record.Finding, error) {
	if err := s.output.flush(); err != nil {
		return nil, err
	}
	s.logs = s.follower.Poll()
	sampling := s.pace.sampleDue(time.Now())
	moment := s.moment(sampling && s.pace.activityIsDue(time.Now()))
	sample := s.observe(moment)
	flood, err := s.output.check(moment.Time)
	if flood != nil || err != nil {
		return flood, err
	}
	s.logs.Advanced = s.output.lineGrows(s.logs.Advanced || s.logs.Heartbeat) || s.logs.Advanced
	s.hangs.Logs(s.logs)
	// Writing the output is progress only if the lines say so.
	sample.Activity.IOBytes = s.output.discount(sample.Activity.IOBytes)
	if !sampling {
		if s.urgent() {
			return nil, s.write(sample)
		}
		return nil, nil
	}
	if sample.GPUs = s.gpus.Sample(); len(sample.GPUs) > 0 {
		sample.LogSizes = s.grownLogs()
	}
	s.hangs.Sample(s.node.Name, sample)
	if s.steps != nil {
		s.steps.otherNodes(s.hangs.Sample)
	}
	select {
	case s.statuses <- Status{Elapsed: moment.Time.Sub(s.pace.began), Phase: s.logs.Phase, LastLine: s.logs.LastLine, Sample: sample}:
	default:
	}
	return s.hangs.Check(moment.Time), s.write(sample)
}

// lastReading sees the kills that came with the workload's end.
func (s *supervision) lastReading() error {
	sample := s.observe(s.moment(true))
	s.workload.Close()
	err := cmp.Or(s.output.flush(), s.output.restore())
	if s.output.measure(); s.output.shrank {
		s.warn("the workload truncated %s, so its earlier lines are lost; give its own log another name", record.OutputLog)
	}
	sample.Activity.IOBytes = s.output.discount(sample.Activity.IOBytes)
	return cmp.Or(s.output.complete(), err, s.write(sample))
}

func (s *supervision) warn(format string, values ...any) {
	s.result.Warnings = append(s.result.Warnings, fmt.Sprintf(format, values...))
}

func (s *supervision) warnAboutMemory() {
	if why := s.memory.Fallback(); why != nil {
		s.warn("the memory limit was held by an rlimit on each process and by sampling their sum, not by a cgroup: %v", why)
	}
	if others := s.result.Node.Host.OtherKills; others > 0 {
		s.warn("OOM kills on %s during the run that nothing ties to it: %d", s.node.Name, others)
	}
	if err := s.memory.Close(); err != nil {
		s.warn("the run's cgroup could not be removed: %v", err)
	}
}
