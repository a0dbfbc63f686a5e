package testdb

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/testenv"
	"github.com/unwaive/unwaive/harness/textfile"
)

const sample = `# Größe
version: 0.0.1
l0_sample:
- condition:
    ranges:
      system_gpu_count: {gte: 4, lte: 8}
    wildcards:
      gpu: '*h100*'
    terms:
      stage: pre_merge
      backend: pytorch
  tests:
  # ---- group ----
  - a.py::t[x] TIMEOUT (90) # slow
  - unittest/d -k "p and q" TIMEOUT (30), ISOLATION
  # - a.py::off
  - unittest/long.py
    -m "gpu4" ISOLATION TIMEOUT(5)

-
  condition: {}
  tests: [b.py::u, "b.py::v[k: 1]"]
`

func parse(t interface{ Fatal(...any) }, name, text string) *File {
	file, err := Parse(name, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func describe(file *File) []string {
	var entries []string
	for _, block := range file.Blocks {
		for _, e := range block.Entries {
			entries = append(entries, fmt.Sprintf("%s|%d|%v", e.ID, e.TimeoutMinutes, e.Isolated))
		}
	}
	return entries
}

func TestParse(t *testing.T) {
	file := parse(t, "l0_sample.yml", sample)
	want := []string{"a.py::t[x]|90|false", `unittest/d -k "p and q"|30|true`, `unittest/long.py -m "gpu4"|5|true`, "b.py::u|0|false", "b.py::v[k: 1]|0|false"}
	if diff := cmp.Diff(want, describe(file)); diff != "" || len(file.Damage) > 0 {
		t.Fatal(diff, file.Damage)
	}
	first, second := file.Blocks[0], file.Blocks[1]
	got := []int{first.MinGPUs, first.MaxGPUs, first.Line, first.LastLine, first.StageLine, first.TestsLine, first.Entries[2].Line, first.Entries[2].LastLine, second.Line, second.MaxGPUs}
	if diff := cmp.Diff([]int{4, 8, 4, 18, 10, 12, 17, 18, 20, -1}, got); diff != "" {
		t.Error(diff)
	}
	if !first.RunsIn(configs.PreMerge) || first.RunsIn(configs.PostMerge) || !second.RunsIn(configs.PostMerge) || first.Terms["backend"] != "pytorch" {
		t.Errorf("terms: %v and %v", first.Terms, second.Terms)
	}
	if second.Entries[0].Span != (textfile.Span{}) {
		t.Error("an entry of a flow list has no lines of its own")
	}
}

// Cutting an entry's span removes that entry and no other, however the file is saved.
func TestSpansHoldOneEntry(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		indent := rapid.SampledFrom([]string{"  ", "    "}).Draw(t, "indent")
		text := rapid.SampledFrom([]string{"", "\ufeff", "---\n"}).Draw(t, "head") + "l0:\n"
		for block := range rapid.IntRange(1, 3).Draw(t, "blocks") {
			text += "- condition:\n    terms:\n      stage: pre_merge\n  tests:\n"
			for i := range rapid.IntRange(1, 4).Draw(t, "entries") {
				text += rapid.SampledFrom([]string{"", "\n", "# é\u2028\n", "        # deep\n"}).Draw(t, "filler")
				text += fmt.Sprintf("%s- é.py::t%d_%d%s\n", indent, block, i, rapid.SampledFrom([]string{"", "  ", " # c", " TIMEOUT (9)", "\n       ISOLATION"}).Draw(t, "tail"))
			}
		}
		text = strings.TrimSuffix(text, rapid.SampledFrom([]string{"", "\n"}).Draw(t, "unterminated"))
		text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))
		file := parse(t, "l0.yml", text)
		position := 0
		for _, block := range file.Blocks {
			for _, entry := range block.Entries {
				cut := parse(t, "l0.yml", text[:entry.Span.Start]+text[entry.Span.End:])
				if !slices.Equal(describe(cut), slices.Delete(describe(file), position, position+1)) || strings.Contains(text[entry.Span.Start:entry.Span.End], "deep") {
					t.Fatalf("cutting %q leaves %q", text[entry.Span.Start:entry.Span.End], describe(cut))
				}
				position++
			}
		}
	})
}

func TestSharedListsAreNotOfferedForEditing(t *testing.T) {
	file := parse(t, "l0.yml", "l0:\n- condition: &c {terms: {stage: pre_merge}}\n  tests: &all\n  - a.py::t\n- condition: {<<: *c}\n  tests: *all\n")
	for _, block := range file.Blocks {
		if entry := block.Entries[0]; entry.ID != "a.py::t" || entry.Span != (textfile.Span{}) || block.RunsIn(configs.PostMerge) {
			t.Errorf("got %+v in %v", entry, block.Terms)
		}
	}
}

func TestDamageHidesNothingElse(t *testing.T) {
	db, err := Load(testenv.Tree(t, `
-- README.md --
not a list: [
-- empty.yml --
-- l0_broken.yml --
l0_broken:
	- tests:
-- l0_odd.yaml --
l0_odd:
- tests:
  - a.py::t[k: v]
  - a.py::kept
- condition: {ranges: {system_gpu_count: {gte: many}}}
  tests: [a.py::lost]
`))
	if err != nil {
		t.Fatal(err)
	}
	if got := describe(db.Files[1]); !slices.Equal(got, []string{"a.py::kept|0|false"}) {
		t.Errorf("got %q", got)
	}
	for i, want := range []string{"l0_broken.yml:2:", "l0_odd.yaml:3: YAML does not read", "l0_odd.yaml:5: system_gpu_count"} {
		if len(db.Damage) != 3 || !strings.Contains(db.Damage[i].Error(), want) {
			t.Fatalf("got %v, want %q", db.Damage, want)
		}
	}
}

func TestPlatforms(t *testing.T) {
	known := configs.Default().Platforms
	for _, c := range [][3]string{
		{"l0_b200", "wildcards: {gpu: ['*b100*', '*b200*']}", "B200"},
		{"l0_gb200_multi_gpus", "wildcards: {gpu: '*b200*'}", "GB200"},
		{"l0_any", "wildcards: {gpu: '*B200*', cpu: aarch64}", "GB200"},
		{"l0_any", "wildcards: {gpu: ['*a10*', '*h20*', '*h200*', '*gb202*']}", "A10 H20 H200 RTX5090"},
		{"l0_dgx_h100", "wildcards: {gpu: ['*h100*', '*h200*']}", "H100 H200"},
		{"l0_gh200", "wildcards: {gpu: '*h200*'}", "GH200"},
		{"l0_dgx_b300", "wildcards: {gpu: ['*gb110*', '*b300*']}", "B300"},
		{"l0_gb300", "wildcards: {gpu: ['*gb110*', '*gb300*']}", "GB300"},
		{"l0_rtx_pro_6000", "wildcards: {gpu: '*6000*'}", "RTXPro6000 RTXPro6000D"},
		{"l0_arm", "ranges: {system_gpu_count: {gte: 0, lte: 0}}", "cpu"},
		{"l0_demo", "wildcards: {gpu: '*cpu*'}", "cpu"},
		{"l0_h100", "terms: {stage: pre_merge}", "H100"},
		{"l0_any", "terms: {stage: pre_merge}", ""},
		{"l0_x900", "wildcards: {gpu: ['*x900*', '[']}", ""},
	} {
		file := parse(t, c[0]+".yml", c[0]+":\n- condition: {"+c[1]+"}\n")
		if got := strings.Join(file.Blocks[0].Platforms(known), " "); got != c[2] {
			t.Errorf("%s with %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestUpstreamLists(t *testing.T) {
	config := configs.Default()
	db, err := Load(testenv.Shared(t, "upstream", config.Upstream.TestDB))
	if err != nil || len(db.Damage) > 0 || len(db.Files) == 0 {
		t.Fatal(err, db)
	}
	for _, file := range db.Files {
		for _, block := range file.Blocks {
			if got, want := block.Platforms(config.Platforms), strings.ToUpper(strings.Split(file.Name(), "_")[1]); !slices.Equal(got, []string{want}) {
				t.Errorf("%s:%d runs on %v", file.Path, block.Line, got)
			}
			for _, entry := range block.Entries {
				if line := string(file.Bytes[entry.Span.Start:entry.Span.End]); !strings.HasPrefix(line, "  - "+entry.ID) || strings.Count(line, "\n") != 1 {
					t.Errorf("%s has the span %q", entry.ID, line)
				}
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("l0:\r- &b\r  tests:\r  - >\r    a\r- *b\r- tests: x"))
	known := configs.Default().Platforms
	f.Fuzz(func(t *testing.T, raw []byte) {
		file, err := Parse("l0.yml", raw)
		if err != nil {
			t.Skip()
		}
		for _, block := range file.Blocks {
			block.Platforms(known)
			for _, entry := range block.Entries {
				if entry.ID == "" || entry.Span.Start > entry.Span.End || entry.Span.End > len(file.Bytes) {
					t.Fatalf("bad entry %+v", entry)
				}
			}
		}
	})
}
