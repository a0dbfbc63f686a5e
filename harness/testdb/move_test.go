package testdb_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/testdb"
	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

func moveFirst(text string) (string, error) {
	file, err := testdb.Parse("l0.yml", []byte(text))
	if err == nil {
		file, err = file.Blocks[0].Entries[0].Moved(testdb.Move{To: configs.PostMerge})
	}
	if err != nil {
		return "", err
	}
	return string(file.Bytes), nil
}

func stageBlock(stage, tests string) string {
	return "- condition:\n    terms:\n      stage: " + stage + "\n  tests:\n" + tests
}

func TestMoves(t *testing.T) {
	pre, post := func(tests string) string { return stageBlock("pre_merge", tests) }, func(tests string) string { return stageBlock("post_merge", tests) }
	const a, b, c = "  - a TIMEOUT (5) # slow\n", "  - b\n", "  - c\n"
	for name, test := range map[string][2]string{
		"alone":                     {pre("  # é\n" + a), post("  # é\n" + a)},
		"into its twin":             {pre(a+b) + post(c+"  # - off\n"), pre(b) + post(c+a+"  # - off\n")},
		"into a new twin":           {pre("  # group\n" + a + b + "  # - off\n"), pre("  # group\n"+b+"  # - off\n") + post(a)},
		"emptying its block":        {pre(a) + post(c), post(c + a)},
		"alone with comments":       {pre("  # why\n"+a) + post(c), post("  # why\n"+a) + post(c)},
		"there already":             {pre(a+b) + post(a), pre(b) + post(a)},
		"alone and there already":   {pre("  # why\n"+a) + post(a), "  # why\n" + post(a)},
		"a twin indented otherwise": {pre(a+b) + post("    - c\n"), pre(b) + post("    - c\n  "+a)},
		"not a twin":                {pre(a+b) + post(c)[:24] + "      backend: cpp\n" + post(c)[24:], pre(b) + post(a) + post(c)[:24] + "      backend: cpp\n" + post(c)[24:]},
		"quoted, in a flow mapping": {"- condition: {terms: {é: pre_merge, stage: 'pre_merge'}}\n  tests:\n" + a, "- condition: {terms: {é: pre_merge, stage: 'post_merge'}}\n  tests:\n" + a},
		"a block without a stage": {
			"- condition:\n    wildcards: {gpu: x}\n  tests:\n" + a + b,
			"- condition:\n    wildcards: {gpu: x}\n  tests:\n" + b + "- condition:\n    terms:\n      stage: post_merge\n    wildcards: {gpu: x}\n  tests:\n" + a,
		},
	} {
		if got, err := moveFirst("l0:\n" + test[0]); err != nil || got != "l0:\n"+test[1] {
			t.Errorf("%s: got %v and\n%s\nwant\n%s", name, err, got, test[1])
		}
	}
}

func TestAMoveThatWouldChangeMoreIsRefused(t *testing.T) {
	for _, text := range []string{
		"l0:\n- condition: {terms: {stage: pre_merge}}\n  tests: [a, b]\n",
		"l0:\n- condition: &c\n    terms:\n      stage: pre_merge\n  tests:\n  - a\n- condition: *c\n  tests:\n  - b\n",
		"l0:\n- condition: {terms: {stage: pre_merge}}\n  tests: &t\n  - a\n  - b\n- condition: {terms: {backend: cpp}}\n  tests: *t\n",
	} {
		if got, err := moveFirst(text); err == nil {
			t.Errorf("it became:\n%s", got)
		}
	}
}

// drawList returns a list of distinct tests, with comments, blank lines and odd layout.
func drawList(t *rapid.T) []string {
	lines := []string{"# Copyright é", "version: 0.0.1", "l0:"}
	noise := func(indent string) {
		lines = append(lines, rapid.SliceOfN(rapid.SampledFrom([]string{"", indent + "# note é  ", indent + "# - off.py::t"}), 0, 2).Draw(t, "noise")...)
	}
	for range rapid.IntRange(1, 4).Draw(t, "blocks") {
		lines = append(lines, "- condition:", "    terms:", "      backend: "+rapid.SampledFrom([]string{"cpp", "pytorch"}).Draw(t, "backend"),
			"      stage: "+rapid.SampledFrom([]string{"pre_merge", "post_merge"}).Draw(t, "stage"), "  tests:")
		for range rapid.IntRange(1, 3).Draw(t, "tests") {
			noise("  ")
			lines = append(lines, fmt.Sprintf("  - a.py::t[é%d]%s", len(lines), rapid.SampledFrom([]string{"", " TIMEOUT (9)", " ISOLATION # why "}).Draw(t, "tail")))
		}
		noise("")
	}
	return lines
}

func TestAMoveChangesOneEntryAndNoOtherByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
		text := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") + strings.Join(drawList(t), end) + rapid.SampledFrom([]string{end, ""}).Draw(t, "last")
		file, err := testdb.Parse("l0.yml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		block := rapid.SampledFrom(file.Blocks).Draw(t, "block")
		entry, to := rapid.SampledFrom(block.Entries).Draw(t, "entry"), configs.PostMerge
		if block.RunsIn(to) {
			to = configs.PreMerge
		}
		moved, err := entry.Moved(testdb.Move{To: to})
		if err != nil {
			t.Fatal(err)
		}
		// Apart from the entry and the frame of a block, every line is where it was.
		rest := func(list *testdb.File) (lines, places []string) {
			for line := range strings.Lines(strings.TrimSuffix(string(list.Bytes), end) + end) {
				if !strings.Contains(line, entry.ID) && (strings.Contains(line, "#") || strings.Contains(line, "a.py") || !strings.Contains(line, ":")) {
					lines = append(lines, line)
				}
			}
			for _, block := range list.Blocks {
				if len(block.Entries) == 0 {
					t.Fatalf("an empty block in:\n%s", list.Bytes)
				}
				for _, other := range block.Entries {
					stage := block.Terms["stage"]
					if other == entry {
						stage = to
					}
					places = append(places, list.Lines[other.Line-1].Text+stage+block.Terms["backend"])
				}
			}
			return lines, slices.Sorted(slices.Values(places))
		}
		wantLines, wantPlaces := rest(file)
		gotLines, gotPlaces := rest(moved)
		if !slices.Equal(gotLines, wantLines) || !slices.Equal(gotPlaces, wantPlaces) || strings.Count(string(moved.Bytes), end) != strings.Count(string(moved.Bytes), "\n") {
			t.Fatalf("%q\nbecame\n%q", text, moved.Bytes)
		}
	})
}
