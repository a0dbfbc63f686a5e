package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unwaive/unwaive/harness/record"
)

// readRun adds a run's folder to the history as finished, open or damaged. It
// returns false for a folder that holds no record, as one does for a moment
// while it is made.
func (r *caseReader) readRun(id string) bool {
	dir := filepath.Join(r.dir, runsDir, id)
	startPath := filepath.Join(dir, record.StartFile)
	start, startErr := ReadFile[record.Start](startPath)
	if startErr == nil {
		startErr = r.checkStart(start, id)
	}
	r.refuse(startErr)

	run, path, err := r.readEnding(dir, id)
	if err == nil && startErr == nil && !sameRun(start, run.Start) {
		err = fmt.Errorf("disagrees with %s on what was run", record.StartFile)
	}
	switch {
	case err == nil:
		run.Dir = dir
		r.history.Runs = append(r.history.Runs, run)
	case !errors.Is(err, fs.ErrNotExist):
		r.damaged(path, id, err)
	case startErr == nil:
		start.Dir = dir
		r.history.Open = append(r.history.Open, start)
	case !errors.Is(startErr, fs.ErrNotExist):
		r.damaged(startPath, id, startErr)
	default:
		if names, _ := Names(dir); !slices.Contains(names, record.OutputLog) {
			return false
		}
		r.damaged(dir, id, errors.New("has a log but no record"))
	}
	return true
}

// readEnding returns run.json or, failing that, the gravest of the closings
// that bystanders wrote.
func (r *caseReader) readEnding(dir, id string) (record.Run, string, error) {
	path := filepath.Join(dir, record.RunFile)
	run, err := r.readFinished(path, id)
	if !errors.Is(err, fs.ErrNotExist) {
		return run, path, err
	}
	names, _ := Names(dir)
	for _, name := range names {
		if !strings.HasPrefix(name, record.ClosingPrefix) || filepath.Ext(name) != ".json" {
			continue
		}
		closingPath := filepath.Join(dir, name)
		closing, closingErr := r.readFinished(closingPath, id)
		if closingErr != nil {
			return closing, closingPath, closingErr
		}
		if err != nil || gravity(closing) > gravity(run) {
			run, path, err = closing, closingPath, nil
		}
	}
	return run, path, err
}

// gravity ranks closings: evidence of any kind beats none, and a failure beats the rest.
func gravity(run record.Run) int {
	switch {
	case run.Outcome == record.Unknown && run.Exit == nil:
		return 0
	case run.Outcome == record.Pass:
		return 1
	case run.Outcome.Void():
		return 2
	default:
		return 3
	}
}

func (r *caseReader) readFinished(path, id string) (record.Run, error) {
	run, err := ReadFile[record.Run](path)
	if err != nil {
		return run, err
	}
	if !run.Outcome.Valid() {
		return run, fmt.Errorf("%q is not an outcome", run.Outcome)
	}
	if run.Log != "" && !filepath.IsLocal(run.Log) {
		return run, fmt.Errorf("its log %q lies outside the run's folder", run.Log)
	}
	for _, node := range run.Nodes {
		if node.Samples != "" && !filepath.IsLocal(node.Samples) {
			return run, fmt.Errorf("its samples %q lie outside the run's folder", node.Samples)
		}
	}
	return run, r.checkStart(run.Start, id)
}

func (r *caseReader) checkStart(start record.Start, id string) error {
	if start.RunID != id {
		return fmt.Errorf("is the record of another run, %q", start.RunID)
	}
	if !slices.Contains([]record.Purpose{record.Rerun, record.Soak, record.Control}, start.Purpose) {
		return fmt.Errorf("%q is not a purpose", start.Purpose)
	}
	return r.belongs(start.Case)
}

// sameRun notices damage that would move a failure out of its series.
func sameRun(start, end record.Start) bool {
	return start.Matches(end.Series) && start.Purpose == end.Purpose && start.Position().Equal(end.Position())
}

func (r *caseReader) readLostRun(id, claimPath string) {
	lost, err := ReadFile[claim](claimPath)
	if errors.Is(err, fs.ErrNotExist) || r.refuse(err) {
		return
	}
	if err == nil {
		_ = r.belongs(lost.Case) // only to learn the case's name
	}
	r.damaged(filepath.Join(r.dir, runsDir, id), id, errors.New("was claimed, but its folder is missing or empty"))
}
