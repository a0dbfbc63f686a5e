// Package scene sets up a git checkout with a ledger of runs, for tests of what
// is done with verdicts on GPUs that the test host lacks.
package scene

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/ledger"
	"github.com/unwaive/unwaive/harness/plan"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv"
)

// The usual places in a checkout.
const (
	Waives = "tests/integration/test_lists/waives.txt"
	TestDB = "tests/integration/test_lists/test-db/"
	Table  = "jenkins/L0_Test.groovy"
)

// Throughput is every metric of a passing benchmark.
const Throughput = 1000.0

// Scene is a checkout and a ledger.
type Scene struct {
	Config configs.Config
	Dir    string
	Ledger *ledger.Ledger
	// Now dates the next commit or run, and moves on with each.
	Now time.Time

	t testing.TB
}

// New commits the files of a txtar archive. In its names, @ stands for the folder of the lists.
func New(t testing.TB, archive string) *Scene {
	t.Helper()
	testenv.Program(t, "git")
	s := &Scene{Config: configs.Default(), Now: time.Now().Add(-24 * time.Hour).Truncate(time.Second), t: t}
	s.Dir = testenv.Tree(t, strings.ReplaceAll(archive, "-- @/", "-- "+filepath.Dir(Waives)+"/"))
	s.Config.Repo, s.Config.Ledger = configs.Path(s.Dir), configs.Path(t.TempDir())
	var err error
	s.Ledger, err = ledger.Open(string(s.Config.Ledger))
	s.must(err)
	s.Git("init", "--quiet", "--initial-branch=main")
	s.Commit("Start")
	return s
}

func (s *Scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Git runs git in the checkout, apart from the user's settings.
func (s *Scene) Git(args ...string) string {
	s.t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	date := s.Now.Format(time.RFC3339)
	command.Dir = s.Dir
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
	output, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Commit commits everything, and returns the hash.
func (s *Scene) Commit(message string) string {
	s.t.Helper()
	s.Now = s.Now.Add(time.Second)
	s.Git("add", "--all")
	s.Git("commit", "--quiet", "--allow-empty", "--message", message)
	return s.Git("rev-parse", "HEAD")
}

// Read returns a file of the checkout.
func (s *Scene) Read(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(filepath.Join(s.Dir, name))
	s.must(err)
	return string(data)
}

// Write replaces a file of the checkout.
func (s *Scene) Write(name, text string) {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o755))
	s.must(os.WriteFile(path, []byte(text), 0o644))
}

// Replace changes text that a file must hold.
func (s *Scene) Replace(name, old, replacement string) {
	s.t.Helper()
	if !strings.Contains(s.Read(name), old) {
		s.t.Fatalf("%s lacks %q", name, old)
	}
	s.Write(name, strings.ReplaceAll(s.Read(name), old, replacement))
}

// Files returns the text of every file outside .git, by name.
func (s *Scene) Files() map[string]string {
	s.t.Helper()
	files := map[string]string{}
	s.must(fs.WalkDir(os.DirFS(s.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			files[name] = s.Read(name)
		}
		return err
	}))
	return files
}

// Record stores count verified passes of a case at HEAD, each altered by changes.
func (s *Scene) Record(id, platform string, count int, changes ...func(*record.Run)) []record.Run {
	s.t.Helper()
	checkout, err := plan.Open(s.Config, "")
	s.must(err)
	entry, head := checkout.Resolve(id, platform), s.Git("rev-parse", "HEAD")
	runs := make([]record.Run, count)
	for i := range runs {
		s.Now = s.Now.Add(time.Second)
		run := &runs[i]
		run.Start = record.Start{RunID: ledger.NewID(), Case: entry.Case, Plan: entry.Plan, Purpose: record.Rerun, Started: s.Now, Series: record.Series{Commit: head}}
		run.Outcome, run.Ended = record.Pass, s.Now
		for _, client := range entry.Plan.Clients {
			block := record.Benchmark{Total: &client.NumPrompts, Successful: &client.NumPrompts, Metrics: map[string]float64{}}
			for _, metric := range client.GatingMetrics {
				block.Metrics[metric] = Throughput
			}
			run.Benchmarks = append(run.Benchmarks, block)
		}
		for _, change := range changes {
			change(run)
		}
		_, _, err := s.Ledger.Put(*run)
		s.must(err)
	}
	return runs
}

// Failing makes a run crash with a signature.
func Failing(signature string) func(*record.Run) {
	return func(run *record.Run) { run.Outcome, run.Signature, run.Benchmarks = record.Crash, signature, nil }
}

// Gate stores a baseline of the given value for a passing run's series.
func (s *Scene) Gate(run record.Run, value float64) {
	s.t.Helper()
	lookup := record.Lookup{Baseline: record.Baseline{Case: run.Case, Fetched: s.Now}, Series: run.Series}
	for _, client := range run.Plan.Clients {
		found := record.ClientBaseline{Key: *client.History}
		for _, metric := range client.GatingMetrics {
			found.Metrics = append(found.Metrics, record.MetricBaseline{Name: metric, Value: value, PreMergeThreshold: 0.1, PostMergeThreshold: 0.05})
		}
		lookup.Clients = append(lookup.Clients, found)
	}
	s.must(s.Ledger.AddLookup(lookup))
}
