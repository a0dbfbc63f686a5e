package plan

import (
	"testing"

	"pgregory.net/rapid"

	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

func TestMatches(t *testing.T) {
	const perf = "perf/p.py::test_e2e[aggr_upload-glm5-con1_ctx1]"
	for _, c := range []struct {
		pattern, id string
		want        bool
	}{
		{"GLM5", perf, true},
		{"glm5*ctx1]", perf, true},
		{"ctx1*glm5", perf, false},
		{"[ag]ggr", perf, false},
		{"upload", perf, true},
		{"perf/p.py::test_e2e[aggr-glm5-con1_ctx1]", perf, true},
		{"perf/p.py::test_e2e[aggr_upload-gl", perf, true},
		{"perf/p.py::test_e2e", perf, true},
		{"perf/p.py::", perf, true},
		{"a.py::test_a", "a.py::test_a_long", false},
		{"a.py::test_a*", "a.py::test_a_long", true},
		{"a.py::TestA", "a.py::TestA::test_b", true},
		{"*", perf, true},
		{" ", perf, false},
	} {
		if got := Matches(c.pattern, c.id); got != c.want {
			t.Errorf("Matches(%q, %q) = %v", c.pattern, c.id, got)
		}
	}
}

func TestAnIDMatchesItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.StringMatching(`[a-cÉ]([a-c*?\[\]:/ ]|\.py::|\[aggr_upload-){0,9}`).Draw(t, "id")
		if !Matches(id, id) {
			t.Fatal("no match")
		}
	})
}
