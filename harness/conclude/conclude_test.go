package conclude

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/record"
)

const (
	goodBlock = `============ Serving Benchmark Result ============
Successful requests:                     8
Output token throughput (tok/s):         100.00
==================================================
`
	passedOne  = `<testsuite><testcase classname="test_a" name="test_one" time="1"/></testsuite>`
	skippedOne = `<testsuite><testcase classname="test_a" name="test_one"><skipped message="waived"/></testcase></testsuite>`
	erroredOne = `<testsuite><testcase classname="test_a" name="test_one"><error message="KeyboardInterrupt"/></testcase></testsuite>`
)

func TestFoldersAreReadIntoOutcomes(t *testing.T) {
	reader, err := NewReader(configs.Default())
	if err != nil {
		t.Fatal(err)
	}
	exited := Ending{Exit: &record.Exit{}}
	cancelled := func(sizes map[string]int64) Ending {
		return Ending{Stop: &record.Stop{Finding: record.Finding{Outcome: record.Cancelled}, LogSizes: sizes}}
	}
	for name, test := range map[string]struct {
		id, file, content string
		clients           int
		old               bool
		ending            Ending
		want              record.Outcome
	}{
		"a fresh block":          {file: "client.log", content: goodBlock, clients: 1, ending: exited, want: record.Pass},
		"a leftover block":       {file: "client.log", content: goodBlock, clients: 1, old: true, ending: exited, want: record.Accounting},
		"an imported block":      {file: "client.log", content: goodBlock, clients: 1, old: true, ending: Ending{Imported: true}, want: record.Pass},
		"a leftover JUnit file":  {file: "r.xml", content: passedOne, old: true, ending: Ending{Exit: &record.Exit{}, ExpectJUnit: true}, want: record.Unknown},
		"the case passed":        {id: "test_a.py::test_one", file: "r.xml", content: passedOne, ending: exited, want: record.Pass},
		"only another test did":  {id: "test_a.py::test_two", file: "r.xml", content: passedOne, ending: exited, want: record.Skipped},
		"a free-form id, passed": {id: "smoke", file: "r.xml", content: passedOne, ending: exited, want: record.Pass},
		"and skipped":            {id: "smoke", file: "r.xml", content: skippedOne, ending: exited, want: record.Skipped},
		"failed, then cancelled": {file: "r.xml", content: erroredOne, ending: cancelled(map[string]int64{"r.xml": 99}), want: record.TestFailure},
		"failed by the cancel":   {file: "r.xml", content: erroredOne, ending: cancelled(map[string]int64{}), want: record.Cancelled},
	} {
		start := record.Start{Case: record.Case{ID: test.id}, Dir: t.TempDir()}
		for range test.clients {
			start.Plan.Clients = append(start.Plan.Clients, record.Client{NumPrompts: 8})
		}
		path := filepath.Join(start.Dir, test.file)
		err := errors.Join(os.WriteFile(filepath.Join(start.Dir, record.StartFile), nil, 0o600), os.WriteFile(path, []byte(test.content), 0o600))
		if test.old {
			err = errors.Join(err, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Second)))
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := reader.Run(start, test.ending); got.Outcome != test.want {
			t.Errorf("%s: got %s (%s), want %s", name, got.Outcome, got.Signature, test.want)
		}
	}
}

func TestARunThatEndedAMomentAgoIsNotAbandoned(t *testing.T) {
	reader, err := NewReader(configs.Default())
	if err != nil {
		t.Fatal(err)
	}
	start := record.Start{Dir: t.TempDir(), Owner: proctree.Self()}
	start.Owner.PIDStart++ // an earlier holder of this pid
	if !proctree.Dead(start.Owner) {
		t.Skip("this system gives no proof of death")
	}
	if run, abandoned := reader.Abandoned(start); !abandoned || run.Outcome != record.Unknown {
		t.Errorf("with no record of its end: %v, %s", abandoned, run.Outcome)
	}
	if err := os.WriteFile(filepath.Join(start.Dir, record.RunFile), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, abandoned := reader.Abandoned(start); abandoned {
		t.Error("a finished run was closed as a failure")
	}
}
