package conclude

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unwaive/unwaive/harness/junit"
	"github.com/unwaive/unwaive/harness/logscan"
	"github.com/unwaive/unwaive/harness/outcome"
	"github.com/unwaive/unwaive/harness/record"
)

func (r *Reader) readTests(start record.Start, ending Ending, fresh *freshness) outcome.Tests {
	all, err := junit.ReadDir(start.Dir)
	for i := range all {
		if relative, err := filepath.Rel(start.Dir, all[i].File); err == nil {
			all[i].File = relative
		}
	}
	all = slices.DeleteFunc(all, func(test record.Test) bool {
		// pytest reports the test that a signal interrupted as an error.
		_, writtenBeforeStop := stopSizes(ending)[test.File]
		return !fresh.check(test.File) || (stopSizes(ending) != nil && !writtenBeforeStop)
	})
	tests := r.SortTests(start.ID, all)
	tests.Required = tests.Required || ending.ExpectJUnit
	if err != nil {
		tests.Unreadable = "a JUnit file cannot be read: " + strings.ReplaceAll(err.Error(), start.Dir+string(filepath.Separator), "")
	}
	return tests
}

func stopSizes(ending Ending) map[string]int64 {
	if ending.Stop == nil {
		return nil
	}
	return ending.Stop.LogSizes
}

// SortTests picks a case's tests from a run's JUnit entries, and explains the
// first that failed.
func (r *Reader) SortTests(id string, all []record.Test) outcome.Tests {
	var tests outcome.Tests
	// A free-form name says nothing of which tests are meant, so all of them are.
	pytestID := strings.Contains(id, "::") || strings.Contains(id, ".py") || strings.HasPrefix(id, "unittest/")
	for _, test := range all {
		if !slices.Contains(tests.Files, test.File) {
			tests.Files = append(tests.Files, test.File)
		}
		switch {
		case junit.Wraps(id, test):
			tests.Wrappers = append(tests.Wrappers, test)
		case junit.Covers(id, test):
			tests.Own = append(tests.Own, test)
		}
	}
	if !pytestID && len(tests.Own) == 0 {
		tests.Own = all
	}
	tests.Required = len(all) > 0
	return r.Explain(tests)
}

// Explain fills in the cause and the signature of the first test that failed.
func (r *Reader) Explain(tests outcome.Tests) outcome.Tests {
	if failed, found := tests.FirstFailed(); found {
		failed.Message, failed.Detail = r.Masker.Text(failed.Message), r.Masker.Text(failed.Detail)
		tests.Cause = r.Logs.ScanText(failed.File, failed.Message+"\n"+failed.Detail).Cause
		firstLine, _, _ := strings.Cut(cmp.Or(failed.Message, failed.Detail), "\n")
		tests.Signature = logscan.Signature(firstLine)
	}
	return tests
}
