package ledger_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/ledger"
	"github.com/unwaive/unwaive/harness/record"
)

func ledgerAt(t *testing.T, dir string) *ledger.Ledger {
	t.Helper()
	store, err := ledger.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func buildOf(number int, results ...record.BuildResult) record.Build {
	return record.Build{
		Key: fmt.Sprint("ci", number), URL: fmt.Sprint("https://ci/job/post/", number), Platform: "B200", Commit: "abc", Node: "n1",
		Time: time.Date(2026, 8, number, 0, 0, 0, 0, time.UTC), File: "results.xml", Results: results,
	}.Sealed()
}

func addBuild(t *testing.T, store *ledger.Ledger, build record.Build) string {
	t.Helper()
	if _, err := store.AddBuild(build); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(store.Root(), "builds", build.ID+".json")
}

func passing(id string) record.BuildResult { return record.BuildResult{Case: id, Outcome: record.Pass} }
func crashing(id string) record.BuildResult {
	return record.BuildResult{Case: id, Outcome: record.Crash, Signature: "boom"}
}

// sketch reads a case afresh, as its outcomes and a "!" for each damaged record.
func sketch(t *testing.T, dir, id string) string {
	t.Helper()
	history, err := ledgerAt(t, dir).History(record.Case{ID: id, Platform: "B200"})
	if err != nil {
		t.Fatal(err)
	}
	return sketchOf(history)
}

func sketchOf(history record.History) string {
	var words []string
	for _, run := range history.Runs {
		words = append(words, string(run.Outcome))
	}
	return strings.Join(words, " ") + strings.Repeat("!", len(history.Damage)) + strings.Repeat("v", len(history.Voids))
}

func rewrite(t *testing.T, path, old, replacement string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(data), old) {
		t.Fatalf("%s lacks %q (%v)", path, old, err)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(string(data), old, replacement, 1)), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestAStoredBuildStaysReadable(t *testing.T) {
	histories, err := ledgerAt(t, "testdata/builds-format-1").Histories()
	if err != nil || len(histories) != 2 {
		t.Fatalf("got %d cases: %v", len(histories), err)
	}
	run := histories[0].Runs[0]
	got := fmt.Sprintln(run.Purpose, run.Outcome, run.Signature, run.Commit, run.Owner.Host, run.Job, run.Started.Format(time.DateOnly), run.CI.Number, sketchOf(histories[1]))
	if want := "soak test-failure assert <n> == <n> 3253b640 n1 https://ci.example.com/job/post/7/ 2026-08-18 7 pass\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestResultsFindTheirCase(t *testing.T) {
	dir := t.TempDir()
	store := ledgerAt(t, dir)
	addBuild(t, store, buildOf(1, passing("perf/p.py::e2e[aggr_upload-a]"), passing("unittest/d/a.py::C::one[1]"), passing("unittest/d/a.py::C::one[2]"),
		record.BuildResult{Case: "unittest/d/a.py::two", Outcome: record.Skipped}, crashing("unittest/d/a.py::C::one_more")))
	addBuild(t, store, buildOf(2, record.BuildResult{Case: "unittest/d/a.py", Outcome: record.Config, WholeFile: true}))
	cut := buildOf(3, passing("unittest/d/a.py::C::one[1]"))
	cut.Incomplete = "cut short"
	addBuild(t, store, cut.Sealed())
	for id, want := range map[string]string{
		"perf/p.py::e2e[aggr-a]":     "pass",
		"unittest/d/a.py::C::one[1]": "pass config pass",
		"unittest/d/a.py::C::one":    "pass config",
		"unittest/d/a.py::two":       "skipped config",
		"unittest/d/a.py::C":         "pass crash config",
		"unittest/d":                 "pass crash config",
		"unittest/d/b.py::one":       "",
	} {
		if got := sketch(t, dir, id); got != want {
			t.Errorf("%s: got %q, want %q", id, got, want)
		}
	}
}

func TestADamagedBuildCannotHideItsFailure(t *testing.T) {
	for name, damage := range map[string]func(path string){
		"missing":   func(path string) { _ = os.Remove(path) },
		"truncated": func(path string) { _ = os.Truncate(path, 200) },
		"outcome":   func(path string) { rewrite(t, path, `"crash"`, `"pass"`) },
		"case":      func(path string) { rewrite(t, path, `"bad"`, `"bed"`) },
		"time":      func(path string) { rewrite(t, path, "2026-08", "2025-08") },
	} {
		dir := t.TempDir()
		store, build := ledgerAt(t, dir), buildOf(2, passing("good"), crashing("bad"))
		addBuild(t, store, buildOf(1, passing("good"), passing("bad")))
		path := addBuild(t, store, build)
		damage(path)
		if bad, good := sketch(t, dir, "bad"), sketch(t, dir, "good"); bad != "pass!" || good != "pass" {
			t.Errorf("%s: got %q and %q", name, bad, good)
		}
		if _, named, _ := store.Builds(); len(named) != 1 || named[0].File != path {
			t.Errorf("%s: named %+v", name, named)
		}
		if added, err := store.AddBuild(build); !added || err != nil || sketch(t, dir, "bad") != "pass crash" {
			t.Errorf("%s: recording it again does not mend it (%v)", name, err)
		}
	}
}

func TestWithoutItsClaimADamagedBuildCouldBeAnyones(t *testing.T) {
	dir := t.TempDir()
	store, build := ledgerAt(t, dir), buildOf(2, crashing("bad"))
	addBuild(t, store, buildOf(1, passing("good")))
	rewrite(t, addBuild(t, store, build), "{", "")
	rewrite(t, filepath.Join(dir, "build-claims", build.ID+".json"), `"bad"`, `"bed"`)
	if got := sketch(t, dir, "good"); got != "pass!" {
		t.Errorf("got %q", got)
	}
}

func TestANewerBuildIsRefusedAndKept(t *testing.T) {
	store, build := ledgerAt(t, t.TempDir()), buildOf(1, passing("a"))
	rewrite(t, addBuild(t, store, build), `"format":1`, `"format":2`)
	_, readErr := store.Histories()
	_, addErr := store.AddBuild(build)
	for _, err := range []error{readErr, addErr} {
		if _, refused := errors.AsType[*ledger.NewerFormatError](err); !refused {
			t.Errorf("got %v", err)
		}
	}
}

func TestRacingWritersStoreEachBuildOnce(t *testing.T) {
	dir := t.TempDir()
	added := make(chan bool, 32)
	var group sync.WaitGroup
	for writer := range cap(added) {
		store := ledgerAt(t, dir)
		group.Go(func() {
			if fresh, err := store.AddBuild(buildOf(1+writer%4, passing("a"))); err != nil {
				t.Error(err)
			} else if fresh {
				added <- true
			}
		})
	}
	group.Wait()
	if got := sketch(t, dir, "a"); got != "pass pass pass pass" || len(added) != 4 {
		t.Errorf("got %q, added %d times", got, len(added))
	}
}
