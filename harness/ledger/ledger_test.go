package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/harness/record"
	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

var gemma = record.Case{ID: "perf/test_x.py::test_e2e[gemma $(id) ../..]", Platform: "H100"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Ledger {
	t.Helper()
	l, err := Open(dir)
	must(t, err)
	return l
}

func begin(t *testing.T, l *Ledger, at time.Time) record.Start {
	t.Helper()
	start, err := l.Begin(record.Start{Case: gemma, Purpose: record.Rerun, Started: at, Series: record.Series{Commit: "abc123"}})
	must(t, err)
	return start
}

func ended(start record.Start, outcome record.Outcome) record.Run {
	return record.Run{Start: start, Finding: record.Finding{Outcome: outcome}, Log: record.OutputLog}
}

func onlyHistory(t *testing.T, l *Ledger) record.History {
	t.Helper()
	histories, err := l.Histories()
	must(t, err)
	if len(histories) != 1 || histories[0].Case != gemma {
		t.Fatalf("got %+v", histories)
	}
	return histories[0]
}

func TestTheOwnersRecordWinsOverABystanders(t *testing.T) {
	l := open(t, t.TempDir())
	start := begin(t, l, time.Now())
	if got := onlyHistory(t, l); len(got.Open) != 1 || len(got.Runs) != 0 {
		t.Fatalf("not open: %+v", got)
	}
	for _, step := range []struct {
		write func(record.Run) error
		wrote record.Outcome
		want  record.Outcome
	}{
		{l.CloseFor, record.Unknown, record.Unknown},
		{l.CloseFor, record.Timeout, record.Timeout},
		{l.CloseFor, record.Cancelled, record.Timeout},
		{l.Finish, record.Pass, record.Pass},
	} {
		must(t, step.write(ended(start, step.wrote)))
		if got := onlyHistory(t, l); len(got.Open) != 0 || len(got.Runs) != 1 || got.Runs[0].Outcome != step.want {
			t.Fatalf("after %s: %+v", step.wrote, got)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	replace := func(old, with string) func(string) error {
		return func(dir string) error {
			path := filepath.Join(dir, record.RunFile)
			data, err := os.ReadFile(path)
			return errors.Join(err, os.WriteFile(path, []byte(strings.Replace(string(data), old, with, 1)), 0o600))
		}
	}
	for name, damage := range map[string]func(dir string) error{
		"truncated":       func(dir string) error { return os.Truncate(filepath.Join(dir, record.RunFile), 40) },
		"emptied":         func(dir string) error { return os.Truncate(filepath.Join(dir, record.RunFile), 0) },
		"outcome garbled": replace(`"crash"`, `"cra5h"`),
		"commit garbled":  replace("abc123", "abc124"),
		"purpose garbled": replace(`"rerun"`, `"soak"`),
		"case garbled":    replace("gemma", "gemmb"),
		"no version":      replace(`"format"`, `"formal"`),
		"log outside":     replace(record.OutputLog, "../../../../../x"),
		"folder lost":     os.RemoveAll,
		"case lost":       func(dir string) error { return os.RemoveAll(filepath.Dir(filepath.Dir(dir))) },
	} {
		t.Run(name, func(t *testing.T) {
			l := open(t, t.TempDir())
			start := begin(t, l, time.Now())
			must(t, l.Finish(ended(start, record.Crash)))
			must(t, damage(start.Dir))
			got := onlyHistory(t, l)
			if len(got.Runs) != 0 || len(got.Damage) != 1 || got.Damage[0].RunID != start.RunID || !strings.HasPrefix(got.Damage[0].File, start.Dir) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	l := open(t, t.TempDir())
	path := filepath.Join(begin(t, l, time.Now()).Dir, record.RunFile)
	must(t, os.WriteFile(path, []byte(`{"format": 99, "outcome": {"kind": "new"}}`), 0o600))
	if _, err := l.Histories(); err == nil || !strings.Contains(err.Error(), path+": ledger format 99") {
		t.Errorf("got %v", err)
	}
}

func TestASlowClockCannotBuryANewRun(t *testing.T) {
	dir := t.TempDir()
	first := begin(t, open(t, dir), time.Now())
	second := begin(t, open(t, dir), time.Now().Add(-48*time.Hour))
	if got := onlyHistory(t, open(t, dir)).Open; got[0].RunID != first.RunID || got[1].RunID != second.RunID {
		t.Errorf("got %+v", got)
	}
}

func TestLedgersMergeByCopying(t *testing.T) {
	here, there := open(t, t.TempDir()), open(t, t.TempDir())
	must(t, here.Finish(ended(begin(t, here, time.Now()), record.Pass)))
	must(t, there.Finish(ended(begin(t, there, time.Now()), record.Hang)))
	must(t, os.CopyFS(here.Root(), os.DirFS(there.Root())))
	if got := onlyHistory(t, here); len(got.Runs) != 2 || len(got.Damage) != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAWithdrawnRunLeavesNoTrace(t *testing.T) {
	l := open(t, t.TempDir())
	must(t, l.Withdraw(begin(t, l, time.Now())))
	if histories, err := l.Histories(); err != nil || len(histories) != 0 {
		t.Errorf("got %+v, %v", histories, err)
	}
}

func TestReadersNeverSeeDamageWhileManyWrite(t *testing.T) {
	const writers, each = 32, 3
	dir := t.TempDir()
	var writing sync.WaitGroup
	for range writers {
		l := open(t, dir)
		writing.Go(func() {
			for range each {
				start, err := l.Begin(record.Start{Case: gemma, Purpose: record.Rerun, Started: time.Now()})
				if err := errors.Join(err, l.Finish(ended(start, record.Pass))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 20 {
		if got, err := open(t, dir).History(gemma); err != nil || len(got.Damage) > 0 {
			t.Errorf("got %+v, %v", got.Damage, err)
		}
	}
	writing.Wait()
	if got := onlyHistory(t, open(t, dir)); len(got.Runs) != writers*each {
		t.Errorf("got %d runs", len(got.Runs))
	}
}

func TestFoldersAreSafeAndDistinct(t *testing.T) {
	safe := regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,99}$`)
	rapid.Check(t, func(t *rapid.T) {
		a := record.Case{ID: rapid.String().Draw(t, "id"), Platform: rapid.String().Draw(t, "platform")}
		b := record.Case{ID: strings.ToUpper(a.ID), Platform: a.Platform}
		if !safe.MatchString(Folder(a)) || (a != b && Folder(a) == Folder(b)) {
			t.Fatalf("%q and %q", Folder(a), Folder(b))
		}
	})
}
