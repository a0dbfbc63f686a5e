package logscan

import (
	"bytes"
	"iter"
	"slices"

	"github.com/unwaive/unwaive/harness/record"
)

// How much of a log is kept around a failure, in bytes.
const (
	contextBefore = 4 << 10
	contextAfter  = 8 << 10
)

// An event is a line that shows a failure.
type event struct {
	claim
	file  string
	line  int
	text  []byte
	phase string
	// before and after are the log on either side of text, separators included.
	before, after []byte
	// signature is set when text alone does not tell this fault from others.
	signature string
	support   []record.Evidence
	// aftermath marks a death whose stated reason is the loss of another process.
	aftermath bool
	// inTeardown is set when every earlier failure in the log was already confirmed.
	inTeardown bool
}

func (e *event) evidence() record.Evidence {
	return record.Evidence{File: e.file, Line: e.line, Text: quote(e.text, e.focus)}
}

func (e *event) finding() *record.Finding {
	decisive := e.evidence()
	signature := e.signature
	if signature == "" {
		signature = Signature(decisive.Text)
	}
	return &record.Finding{Outcome: e.rule.Cause, Signature: signature, Evidence: append([]record.Evidence{decisive}, e.support...)}
}

// following yields up to count lines after e's that are not blank, with their numbers.
func (e *event) following(count int) iter.Seq2[int, *line] {
	return func(yield func(int, *line) bool) {
		pieces := bytes.Split(e.after, []byte{'\n'})
		e.neighbours(pieces, count, 1, yield)
	}
}

// preceding is following in the other direction, nearest first.
func (e *event) preceding(count int) iter.Seq2[int, *line] {
	return func(yield func(int, *line) bool) {
		pieces := bytes.Split(e.before, []byte{'\n'})
		slices.Reverse(pieces)
		e.neighbours(pieces, count, -1, yield)
	}
}

// neighbours leaves out the first piece, which is on e's own line, and the
// last, which may be cut short.
func (e *event) neighbours(pieces [][]byte, count, direction int, yield func(int, *line) bool) {
	for i := 1; i < len(pieces)-1 && count > 0; i++ {
		text := bytes.TrimRight(pieces[i], "\r")
		l := newLine(text[bytes.LastIndexByte(text, '\r')+1:])
		if len(l.message) == 0 {
			continue
		}
		if count--; !yield(e.line+direction*i, l) {
			return
		}
	}
}
