package launcher

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/atomicfile"
	"github.com/unwaive/unwaive/harness/record"
)

const perfID = "perf/test_perf_sanity.py::test_e2e[aggr_upload-bench-healthy]"

func load(t *testing.T, yaml string) (configs.Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "unwaive.yaml")
	if err := atomicfile.Write(path, []byte("repo: .\n"+yaml)); err != nil {
		t.Fatal(err)
	}
	return configs.Load(path)
}

func mustLoad(t *testing.T, yaml string) configs.Config {
	t.Helper()
	config, err := load(t, yaml)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func request(t *testing.T, id string) Request {
	return Request{Case: record.Case{ID: id, Platform: record.CPUPlatform}, RunDir: t.TempDir(), Attempt: 2}
}

func prepare(t *testing.T, config configs.Config, request Request) Launch {
	t.Helper()
	launch, err := Prepare(config, request)
	if err != nil {
		t.Fatal(err)
	}
	return launch
}

func written(t *testing.T, request Request, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(request.RunDir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestPlaceholdersStayInsideTheirArgument(t *testing.T) {
	config := mustLoad(t, `launcher: {command: [run, "--id={case}", "{attempt}/{platform}", "${case} {{case}} {{.Id}} {}"], case_args: {"a.py": [-x]}}`)
	const id = `a.py::t[x y; $(reboot) "{repo}"]`
	want := []string{"run", "--id=" + id, "2/cpu", "${case} {case} {{.Id}} {}", "-x"}
	if got := prepare(t, config, request(t, id)); !slices.Equal(got.Command, want) || got.Dir != string(config.Repo) {
		t.Errorf("got %q in %s\nwant %q", got.Command, got.Dir, want)
	}
	if ExpectsJUnit(config) || !ExpectsJUnit(configs.Default()) {
		t.Error("only a launcher that names {junit} has to write it")
	}
}

func TestEnvironment(t *testing.T) {
	withheld := []string{
		"OPEN_SEARCH_DB_BASE_URL", "globalVars", "BOLT_ITER_MULT", "UNWAIVE_LEDGER",
		"UNWAIVE_BASELINE_PASSWORD", "STORE_PASSWORD", "MINE_TOO",
	}
	for _, name := range append(withheld, "LLM_MODELS_ROOT", "UNWAIVE_CASE", "PYTEST_ADDOPTS") {
		t.Setenv(name, "inherited")
	}
	config := mustLoad(t, `
launcher: {unset_env: [MINE_*], env: {OUT: "{run_dir}/out", PYTEST_ADDOPTS: ""}}
baseline: {connection: {password_variable: STORE_PASSWORD}}`)
	configured := request(t, perfID)
	given := configured
	given.Command = []string{"echo", "{case}"}

	for _, c := range []struct {
		request      Request
		want, absent []string
	}{
		{configured, []string{"OUT=" + configured.RunDir + "/out", "LLM_ROOT=" + string(config.Repo)}, []string{"PYTEST_ADDOPTS"}},
		{given, []string{"PYTEST_ADDOPTS=inherited"}, []string{"OUT"}},
	} {
		launch := prepare(t, config, c.request)
		for _, entry := range append(c.want, "LLM_MODELS_ROOT=inherited", "UNWAIVE_CASE="+perfID, "UNWAIVE_ATTEMPT=2", "UNWAIVE_RUN_DIR="+configured.RunDir) {
			if !slices.Contains(launch.Env, entry) {
				t.Errorf("%s lacks %s", launch.Command[0], entry)
			}
		}
		for _, entry := range launch.Env {
			if name, _, _ := strings.Cut(entry, "="); slices.Contains(slices.Concat(withheld, c.absent), name) || entry == "UNWAIVE_CASE=inherited" {
				t.Errorf("%s got %s", launch.Command[0], name)
			}
		}
	}
	if got := prepare(t, config, given).Command; !slices.Equal(got, given.Command) {
		t.Errorf("a command after -- became %q", got)
	}
}

func TestTheListKeepsCIsTimeoutUnlessOneIsSet(t *testing.T) {
	run := request(t, perfID)
	run.Plan.CITimeoutMinutes = 90
	for yaml, want := range map[string]string{"": " TIMEOUT (90)\n", "run: {timeout: 3h}": "\n"} {
		prepare(t, mustLoad(t, yaml), run)
		if got := written(t, run, testListFile); got != "perf/test_perf_sanity.py::test_e2e[aggr-bench-healthy]"+want {
			t.Errorf("with %q the list is %q", yaml, got)
		}
	}
}

func TestAnIDCannotChangeTheListsMeaning(t *testing.T) {
	for _, id := range []string{"a.py::t\nb.py::t", "a.py::t[${1+1}]", "a.py::t[<% x %>]", "% if x", "a.py::t[#1]", "a.py::t XFAIL", "--co"} {
		if _, err := Prepare(configs.Default(), request(t, id)); err == nil {
			t.Errorf("%q was accepted", id)
		}
	}
}

func TestOnlyNarrowerWaiversInForceAreKept(t *testing.T) {
	waives := filepath.Join(t.TempDir(), "waives.txt")
	lines := []string{
		"\uFEFFunittest/a SKIP (1)",
		"unittest/a/x.py SKIP (2)",
		"unittest/a/x.py::t XFAIL (a (nested) reason)",
		"full:CPU/unittest/a/x.py::t[1] SKIP",
		"full:GB300/unittest/a/x.py::t[2] SKIP",
		"unittest/ab/x.py SKIP",
		`unittest/a/x.py -k "t" SKIP`,
		"unittest/a/y.py",
	}
	if err := atomicfile.Write(waives, []byte(strings.Join(lines, "\r\n"))); err != nil {
		t.Fatal(err)
	}
	const (
		function  = "unittest/a/x.py::t XFAIL (still waived by line 3)\n"
		parameter = "unittest/a/x.py::t[1] SKIP (still waived by line 4)\n"
		// As in CI, this line matches no inner test.
		commandLine = "unittest/a/x.py -k \"t\" SKIP (still waived by line 7)\n"
	)
	for id, want := range map[string]string{
		"unittest/a/x.py::t[1]":  "",
		"unittest/a/x.py::t":     parameter,
		"unittest/a/x.py":        function + parameter,
		`unittest/a/x.py -k "t"`: function + parameter,
		"unittest/a":             "unittest/a/x.py SKIP (still waived by line 2)\n" + function + parameter + commandLine,
		"a/x.py::t":              "",
	} {
		run := request(t, id)
		run.WaivesFile = waives
		prepare(t, configs.Default(), run)
		if got := written(t, run, waivesFile); got != want {
			t.Errorf("%s keeps\n%swant\n%s", id, got, want)
		}
	}
}

func TestBadSettingsNameTheirLine(t *testing.T) {
	for yaml, want := range map[string]string{
		"command: []":               ":3: launcher.command must list a program",
		"command: pytest -v":        ":3: launcher.command must be a list",
		`command: [a, "{run-dir}"]`: ":3: launcher.command has the unknown placeholder {run-dir}",
		`env: {A: "{nope}"}`:        ":3: launcher.env has the unknown placeholder {nope}",
		`env: {A=1: b}`:             `:3: launcher.env has "A=1"`,
		`secret_files: [a/key]`:     `:3: launcher.secret_files has "a/key"`,
	} {
		if _, err := load(t, "launcher:\n  "+yaml); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", yaml, err, want)
		}
	}
}

func TestCheck(t *testing.T) {
	for yaml, want := range map[string]string{
		"{}":                                        "no pytest suite to launch",
		"{command: [no-such-program]}":              "not on PATH",
		"{command: [sh -c true]}":                   "one argument per list entry",
		"{command: [./unwaive.yaml]}":               "permission denied",
		"{command: [sh], dir: absent}":              "no such folder to launch in",
		"{command: [./go.sh]}":                      "",
		`{command: [go.sh], env: {PATH: "{repo}"}}`: "",
		`{command: ["{repo}/{platform}.sh"]}`:       "",
		`{command: [sh], dir: "{run_dir}"}`:         "",
	} {
		config := mustLoad(t, "launcher: "+yaml)
		if err := os.WriteFile(filepath.Join(string(config.Repo), "go.sh"), []byte("#!/bin/sh\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := Check(config); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", yaml, err, want)
		}
	}
}
