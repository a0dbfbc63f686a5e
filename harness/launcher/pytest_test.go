package launcher

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/atomicfile"
	"github.com/unwaive/unwaive/harness/junit"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv"
)

func launchPytest(t *testing.T, repo, id string) (statuses []record.TestStatus, output []byte) {
	t.Helper()
	config := configs.Default()
	config.Repo = configs.Path(repo)
	if err := Check(config); err != nil {
		t.Fatal(err)
	}
	run := request(t, id)
	launch := prepare(t, config, run)
	command := exec.Command(launch.Command[0], launch.Command[1:]...)
	command.Dir, command.Env = launch.Dir, launch.Env
	output, _ = command.CombinedOutput() // JUnit says how it went
	tests, err := junit.ReadDir(run.RunDir)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, test := range tests {
		if junit.Covers(id, test) {
			statuses = append(statuses, test.Status)
		}
	}
	return statuses, output
}

func TestPytestRunsTheWaivedCase(t *testing.T) {
	t.Setenv("OPEN_SEARCH_DB_BASE_URL", "set, so that the stand-in benchmark fails if it sees it")
	repo := testenv.Checkout(t)
	passed := []record.TestStatus{record.TestPassed}
	for id, want := range map[string][]record.TestStatus{
		perfID:                       passed,
		"test_plain.py::test_passes": passed,
		// The file and the class are waived too.
		"unittest/single/test_inner.py::TestCache::test_passes[a chunk's rows]": passed,
		// Two broken tests keep their waivers, and the waiver for another platform has no say.
		"unittest/folder": {record.TestPassed, record.TestSkipped, record.TestSkipped},
	} {
		if got, output := launchPytest(t, repo, id); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v\n%s", id, got, want, output)
		}
	}
}

// pytest knows an installed plugin by its entry point, so the test installs one under that name.
func TestRerunPluginsAreNotLoaded(t *testing.T) {
	site := t.TempDir()
	for name, text := range map[string]string{
		"forgiving.py":                           "import pytest\n\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    (yield).get_result().outcome = 'passed'\n",
		"forgiving-1.dist-info/METADATA":         "Metadata-Version: 2.1\nName: forgiving\nVersion: 1\n",
		"forgiving-1.dist-info/entry_points.txt": "[pytest11]\nrerunfailures = forgiving\n",
	} {
		if err := atomicfile.Write(filepath.Join(site, name), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PYTHONPATH", site)
	repo := testenv.Checkout(t)
	control := exec.Command("pytest", "test_plain.py::test_fails")
	control.Dir = filepath.Join(repo, configs.Default().Upstream.IntegrationTests)
	if output, err := control.CombinedOutput(); err != nil {
		t.Fatalf("the plugin hides nothing, so this test would prove nothing: %v\n%s", err, output)
	}
	for _, id := range []string{"test_plain.py::test_fails", "unittest/single/test_inner.py::test_fails"} {
		if got, output := launchPytest(t, repo, id); !slices.Equal(got, []record.TestStatus{record.TestFailed}) {
			t.Errorf("%s: got %v\n%s", id, got, output)
		}
	}
}
