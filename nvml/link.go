package nvml

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

// maxBlamelessFailures is how often one request may lose a child outside any
// NVML call, to somebody's SIGKILL say, before the child is given a rest.
const maxBlamelessFailures = 3

var (
	errBlocked = errors.New("blocked")
	errClosed  = errors.New("the GPU monitor is closed")
)

// link gets requests answered, replacing the child as often as that takes. One
// goroutine uses it.
type link struct {
	options Options
	closing <-chan struct{}
	onXid   func(xidEvent)
	child   *child
	bans    banList
	// pid and restarts may be read by any goroutine.
	pid      atomic.Int64
	restarts atomic.Int64
}

// ask retries without each call that blocks or kills the child, until the deadline.
func (l *link) ask(asked request, deadline time.Time) reply {
	startUp := call{everyGPU, queryInit}
	callTimeout := l.options.CallTimeout
	for blameless := 0; ; {
		asked.Bans = l.bans.active(time.Now())
		if reason := banReason(asked.Bans, startUp); reason != "" {
			return reply{Unavailable: reason}
		}
		if time.Now().After(deadline) {
			return reply{Unavailable: "NVML calls keep blocking or crashing"}
		}
		answer, err := l.exchange(asked, callTimeout)
		if err == nil {
			if answer.Unavailable != "" {
				l.bans.add(startUp, answer.Unavailable, time.Now())
				l.dismiss()
			}
			return answer
		}
		if errors.Is(err, errClosed) {
			return reply{Unavailable: err.Error()}
		}
		offender := markedCall(l.child.progress())
		reason := fmt.Sprintf("the call ended the NVML process, %s", l.dismiss())
		if errors.Is(err, errBlocked) {
			reason = "the call blocked"
			// Calls seldom block alone, and the figures that work wait behind them.
			callTimeout = l.options.CallTimeout / 4
		}
		l.restarts.Add(1)
		if offender.Query == noQuery {
			if blameless++; blameless < maxBlamelessFailures {
				continue
			}
			offender = startUp
		}
		if offender == startUp {
			reason = "NVML cannot start: " + reason
		}
		l.bans.add(offender, reason, time.Now())
	}
}

// exchange waits for an answer for as long as the child moves from call to call.
func (l *link) exchange(asked request, callTimeout time.Duration) (reply, error) {
	if l.closed() {
		return reply{}, errClosed
	}
	if l.child == nil {
		started, err := startChild(l.options.Env)
		if err != nil {
			return reply{Unavailable: err.Error()}, nil //nolint:nilerr // no child is an answer, not a failed exchange
		}
		l.child = started
		l.pid.Store(int64(started.process.Pid))
	}
	if err := l.child.send(asked); err != nil {
		return reply{}, err
	}
	// Counting steps, not reading a clock, keeps Ctrl-Z from looking like a stall.
	step := min(callTimeout/4, 100*time.Millisecond)
	var marker uint64
	var stalled time.Duration
	for !l.closed() {
		answer, err := l.child.receive(time.Now().Add(step))
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			if latest := l.child.progress(); latest != marker {
				marker, stalled = latest, 0
			}
			limit := l.patience(markedCall(marker).Query, callTimeout)
			if marker == 0 { // the binary is still loading
				limit = l.options.StartTimeout
			}
			if stalled += step; stalled >= limit {
				return reply{}, errBlocked
			}
		case err == nil && answer.Xid != nil:
			l.onXid(*answer.Xid)
		default:
			return answer, err
		}
	}
	return reply{}, errClosed
}

// patience is longer for the calls that wake a GPU with persistence mode off.
func (l *link) patience(q query, callTimeout time.Duration) time.Duration {
	switch q {
	case queryInit:
		return l.options.StartTimeout
	case queryHandle:
		return 2 * l.options.CallTimeout
	case noQuery:
		return l.options.CallTimeout
	default:
		return callTimeout
	}
}

func (l *link) closed() bool { return finished(l.closing) }

func finished(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// dismiss ends the child, if there is one, and says how it ended.
func (l *link) dismiss() string {
	if l.child == nil {
		return ""
	}
	how := l.child.dismiss(l.onXid)
	l.child = nil
	l.pid.Store(0)
	return how
}
