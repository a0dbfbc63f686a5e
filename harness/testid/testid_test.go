package testid

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/shlex"
	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/harness/testenv"
	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

func TestSelect(t *testing.T) {
	for id, want := range map[string]Selection{
		"a/test_x.py::test[p -k q]":                   {Targets: []string{"a/test_x.py::test[p -k q]"}},
		"unittest/dir/":                               {Targets: []string{"unittest/dir"}},
		`unittest/x.py -k "a and b" -m 'not slow'`:    {Targets: []string{"unittest/x.py"}, Keywords: "a and b", Marks: "not slow"},
		"unittest/d --ignore=unittest/d/x.py -kfast":  {Targets: []string{"unittest/d"}, Excluded: []string{"unittest/d/x.py"}, Keywords: "fast"},
		"unittest/d --deselect unittest/d/x.py::t -s": {Targets: []string{"unittest/d"}, Excluded: []string{"unittest/d/x.py::t"}},
		"unittest/a.py::t[1] unittest/b.py::t[2]":     {Targets: []string{"unittest/a.py::t[1]", "unittest/b.py::t[2]"}},
		"unittest/a.py::t[a chunk's rows]":            {Targets: []string{"unittest/a.py::t[a chunk's rows]"}},
		"unittest/a.py::t[two words]":                 {Targets: []string{"unittest/a.py::t[two words]"}},
	} {
		if diff := cmp.Diff(want, Select(id)); diff != "" {
			t.Errorf("%s: %s", id, diff)
		}
	}
}

func TestContainers(t *testing.T) {
	want := []string{"u/d/x.py::C::t[a/b::c]", "u/d/x.py::C::t", "u/d/x.py::C", "u/d/x.py", "u/d", "u"}
	if diff := cmp.Diff(want, Containers(want[0])); diff != "" {
		t.Error(diff)
	}
	if Within("u/x.py::test_ab", "u/x.py::test_a") || Within("u/dir2/x.py", "u/dir") {
		t.Error("a prefix of a name is no container")
	}
}

func TestWithoutUpload(t *testing.T) {
	for id, want := range map[string]string{
		"p.py::e[aggr_upload-c-s]":          "p.py::e[aggr-c-s]",
		"p.py::e[disagg_upload-e2e-c]":      "p.py::e[disagg-e2e-c]",
		"p.py::e[aggr-c-aggr_upload-s]":     "p.py::e[aggr-c-aggr_upload-s]",
		"p.py::test_upload[file_upload-10]": "p.py::test_upload[file_upload-10]",
	} {
		if got := WithoutUpload(id); got != want {
			t.Errorf("WithoutUpload(%q) = %q", id, got)
		}
	}
}

func TestForListSurvivesTheWrapper(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := "unittest/x.py::t[" + rapid.StringMatching(`[a-c '"\\$(),=]{0,12}`).Draw(t, "parameters") + "]"
		words, err := shlex.Split(ForList(id))
		if err != nil || !slices.Equal(words, []string{id}) {
			t.Fatalf("%q splits into %q, %v", ForList(id), words, err)
		}
	})
}

// A sure answer must be pytest's; Maybe is allowed only where a word is absent.
func TestKeywordsAgreeWithPytest(t *testing.T) {
	root := testenv.Tree(t, `
-- unittest/test_moe.py --
import pytest
@pytest.mark.parametrize("backend", ["CUTLASS", "TRTLLM"])
def test_backend(backend): pass
@pytest.mark.slow
def test_router(): pass
`)
	nodes := []string{"unittest/test_moe.py::test_backend[CUTLASS]", "unittest/test_moe.py::test_backend[TRTLLM]", "unittest/test_moe.py::test_router"}
	for expression, want := range map[string][]Answer{
		"cutlass":                          {Yes, Maybe, Maybe},
		"slow":                             {Maybe, Maybe, Maybe},
		"moe and not (router or TRTLLM)":   {Maybe, No, No},
		"not not backend or router and no": {Yes, Yes, Maybe},
	} {
		pytest := exec.Command(testenv.Python(t), "-m", "pytest", "--collect-only", "-q", "-k", expression, filepath.Join("unittest", "test_moe.py"))
		pytest.Dir, pytest.Env = root, append(os.Environ(), "PYTEST_ADDOPTS=--rootdir=.")
		output, err := pytest.Output()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		for i, node := range nodes {
			got := Selection{Targets: []string{"unittest"}, Keywords: expression}
			answer, collected := got.Runs(node), strings.Contains(string(output), node+"\n")
			if answer != want[i] || (answer == Yes && !collected) || (answer == No && collected) {
				t.Errorf("-k %q on %s: got %v, want %v; pytest collected it: %v", expression, node, answer, want[i], collected)
			}
		}
	}
}

func FuzzSelect(f *testing.F) {
	f.Add(`unittest/a.py::C::t[x] -k "not (a or b" --ignore unittest/b`, "unittest/a.py::C::t[x]")
	f.Add("unittest/../..//a::::[", "//")
	f.Fuzz(func(t *testing.T, id, node string) {
		selection := Select(id)
		if selection.Runs(node) != No && !slices.ContainsFunc(selection.Targets, func(target string) bool { return Within(node, target) }) {
			t.Errorf("%q runs %q, which is outside its targets", id, node)
		}
	})
}
