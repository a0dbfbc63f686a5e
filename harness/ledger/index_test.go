package ledger_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/ledger"
	"github.com/unwaive/unwaive/harness/record"
)

type indexed struct {
	t     *testing.T
	store *ledger.Ledger
	runs  []record.Run
	build string
	key   string
}

// newIndexed has two cases with reruns and one that is known from CI alone, all in a built index.
func newIndexed(t *testing.T) *indexed {
	x := &indexed{t: t, store: ledgerAt(t, t.TempDir())}
	x.finish("a", record.Pass)
	x.finish("a", record.Crash)
	x.finish("b", record.Pass)
	x.build = addBuild(t, x.store, buildOf(1, passing("b"), crashing("ci")))
	// Files that have only just changed are not trusted to the index.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(30 * time.Millisecond) {
		if _, read := x.read(); read == 0 {
			return x
		} else if time.Now().After(deadline) {
			t.Fatal("the index is never used")
		}
	}
}

func (x *indexed) finish(id string, outcome record.Outcome) {
	start, err := x.store.Begin(record.Start{Case: record.Case{ID: id, Platform: "B200"}, Purpose: record.Rerun, Started: time.Now()})
	run := record.Run{Start: start, Finding: record.Finding{Outcome: outcome}}
	if err != nil || x.store.Finish(run) != nil {
		x.t.Fatal(err)
	}
	x.runs = append(x.runs, run)
}

// read returns the summaries, and how many cases had to be read for them.
func (x *indexed) read() (string, int64) {
	var read atomic.Int64
	summaries, err := ledger.Index[string]{
		Name: "test", Key: x.key, Wanted: func(record.Case) bool { return true },
		Summarize: func(history record.History) (string, bool) { read.Add(1); return sketchOf(history), true },
	}.Read(ledgerAt(x.t, x.store.Root()))
	if err != nil {
		x.t.Fatal(err)
	}
	text := ""
	for _, summary := range summaries {
		text += fmt.Sprintf("%s: %s; ", summary.ID, summary.Value)
	}
	return text, read.Load()
}

func TestTheIndexNoticesEveryChange(t *testing.T) {
	crashed := func(x *indexed, name string) string { return filepath.Join(x.runs[1].Dir, name) }
	index := func(x *indexed) string { return filepath.Join(x.store.Root(), ".index", "test") }
	for name, c := range map[string]struct {
		change func(x *indexed)
		read   int64
	}{
		"nothing":  {func(*indexed) {}, 0},
		"new run":  {func(x *indexed) { x.finish("b", record.Hang) }, 1},
		"new case": {func(x *indexed) { x.finish("ci", record.Hang) }, 1},
		"same size and time": {func(x *indexed) {
			before, _ := os.Stat(crashed(x, record.RunFile))
			rewrite(x.t, crashed(x, record.RunFile), `"crash"`, `"infra"`)
			_ = os.Chtimes(crashed(x, record.RunFile), before.ModTime(), before.ModTime())
		}, 1},
		"garbled run":    {func(x *indexed) { _ = os.Truncate(crashed(x, record.RunFile), 9) }, 1},
		"changed start":  {func(x *indexed) { rewrite(x.t, crashed(x, record.StartFile), "rerun", "soak") }, 1},
		"missing ending": {func(x *indexed) { _ = os.Remove(crashed(x, record.RunFile)) }, 1},
		"missing run":    {func(x *indexed) { _ = os.RemoveAll(crashed(x, "")) }, 1},
		"voiding":        {func(x *indexed) { _ = x.store.AddVoiding(record.Voiding{Case: x.runs[0].Case}) }, 1},
		"new build":      {func(x *indexed) { addBuild(x.t, x.store, buildOf(2, crashing("b"), passing("new"))) }, 2},
		"garbled build":  {func(x *indexed) { rewrite(x.t, x.build, "crash", "infra") }, 2},
		"missing build":  {func(x *indexed) { _ = os.Remove(x.build) }, 2},
		"settings":       {func(x *indexed) { x.key = "other" }, 3},
		"garbled index":  {func(x *indexed) { rewrite(x.t, index(x), "pass crash", "pass infra") }, 3},
		"deleted index":  {func(x *indexed) { _ = os.Remove(index(x)) }, 3},
		"index cannot be written": {func(x *indexed) {
			_ = os.RemoveAll(filepath.Dir(index(x)))
			_ = os.WriteFile(filepath.Dir(index(x)), nil, 0o444)
		}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x := newIndexed(t)
			c.change(x)
			histories, err := ledgerAt(t, x.store.Root()).Histories()
			want := ""
			for _, history := range histories {
				want += fmt.Sprintf("%s: %s; ", history.ID, sketchOf(history))
			}
			if got, read := x.read(); err != nil || got != want || read != c.read {
				t.Errorf("got %q from %d cases, want %q from %d (%v)", got, read, want, c.read, err)
			}
			if again, _ := x.read(); again != want {
				t.Errorf("the second reading gives %q", again)
			}
		})
	}
}
