package logscan

import (
	"slices"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/record"
)

// A history holds the failures of one log that may yet prove to be its root
// cause: at most one for each rule, and the first fatal one.
type history struct {
	events []*event
	fatal  *event
	// The first settled events lie at or before a confirmation, out of any recovery's reach.
	settled int
	// confirmedAt is the line of the first confirmation, or 0.
	confirmedAt int
	// forgiven is the cause that a passing test last cleared. Ranks share a log,
	// so it comes back if the log goes on to fail with no reason of its own.
	forgiven *event
}

// wants reports whether a line of r, coming next, could change the result.
func (h *history) wants(r *rule) bool {
	if r.Fatal && h.fatal == nil {
		return true
	}
	if slices.ContainsFunc(h.events, func(e *event) bool { return e.rule == r }) {
		return false
	}
	root := rootInLog(h.events)
	return root == nil || root.rule.revocable && !root.fatal || root.rule.Cause == record.Infra && root.rule.Cautious ||
		displaces(&event{claim: claim{rule: r}}, root)
}

func (h *history) add(e *event) {
	e.inTeardown = !h.awaitsConfirmation()
	h.events = append(h.events, e)
	if e.fatal && h.fatal == nil {
		h.fatal, h.settled = e, len(h.events)
	}
}

func (h *history) awaitsConfirmation() bool {
	return h.confirmedAt == 0 || h.settled < len(h.events)
}

func (h *history) confirm(line int) {
	h.settled = len(h.events)
	if h.confirmedAt == 0 {
		h.confirmedAt = line
	}
}

func clears(recovery *configs.LogRecovery, e *event) bool {
	return !e.fatal && (len(recovery.Clears) == 0 || e.rule.among(recovery.Clears))
}

func (h *history) canRecover(recovery *configs.LogRecovery) bool {
	return slices.ContainsFunc(h.events[h.settled:], func(e *event) bool { return clears(recovery, e) })
}

// recover drops what the recovery at line clears, and reports whether there was any.
func (h *history) recover(recovery *configs.LogRecovery, line int) bool {
	open := h.events[h.settled:]
	if len(recovery.Clears) == 0 && recovery.Within == 0 {
		h.forgiven = rootInLog(open)
	}
	kept := slices.DeleteFunc(open, func(e *event) bool {
		return clears(recovery, e) && (recovery.Within == 0 || line-e.line <= recovery.Within)
	})
	h.events = h.events[:h.settled+len(kept)]
	return len(kept) < len(open)
}

// conclude returns the root cause and the first fatal event. Shortfall, which
// may be nil, is a result block that does not add up.
func (h *history) conclude(shortfall *event) (cause, fatal *event) {
	var events []*event
	for i, e := range h.events {
		// The infrastructure cannot excuse a failure that was confirmed before it
		// broke, unless it is part of that failure's report.
		if late := h.confirmedAt > 0 && i >= h.settled && i > 0; !late || e.rule.Cause != record.Infra {
			events = append(events, e)
		}
	}
	if shortfall != nil {
		events = append(events, shortfall)
		slices.SortStableFunc(events, func(a, b *event) int { return a.line - b.line })
	}
	cause = rootInLog(events)
	if f := h.forgiven; cause != nil && f != nil && cause.standing() <= configs.Consequence.Rank() &&
		f.standing() >= configs.Failure.Rank() && f.rule.Cause != record.Infra && f.line < cause.line {
		cause = f
	}
	fatal = h.fatal
	// An abort that is explained afterwards is still fatal, for the better reason.
	if fatal != nil && cause != nil && cause.line > fatal.line {
		fatal = cause
	}
	return cause, fatal
}
