package waiver_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
	"github.com/unwaive/unwaive/harness/waiver"
)

func TestRemovingLinesLeavesEveryOtherByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark")
		want := text
		var remove []int
		count := rapid.IntRange(1, 12).Draw(t, "lines")
		for number := 1; number <= count; number++ {
			line := rapid.SampledFrom([]string{"a.py::t SKIP (bug 1)", "full:H100/a.py::t[é]  SKIP # why ", "# note", " ", "\xff odd"}).Draw(t, "line")
			if number < count || rapid.Bool().Draw(t, "ended") {
				line += rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end")
			}
			if text += line; rapid.Bool().Draw(t, "remove") {
				remove = append(remove, number)
			} else {
				want += line
			}
		}
		file, err := waiver.Parse("waives.txt", []byte(text))
		if err == nil {
			file, err = file.Edited(remove, nil)
		}
		if err != nil || string(file.Bytes) != want {
			t.Fatalf("got %v, %v; want %q", file, err, want)
		}
	})
}

func TestAddedLinesKeepTheOrderAndTheLineEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := func(label string) []string {
			return rapid.SliceOfNDistinct(rapid.Map(rapid.IntRange(0, 15), func(n int) string { return fmt.Sprintf("a.py::t%d SKIP", n) }), 1, 6, rapid.ID).Draw(t, label)
		}
		old, add := slices.Sorted(slices.Values(lines("old"))), lines("add")
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
		last := rapid.SampledFrom([]string{end, ""}).Draw(t, "last")
		file, err := waiver.Parse("waives.txt", []byte("\ufeff# why"+end+strings.Join(old, end)+last))
		if err == nil {
			file, err = file.Edited(nil, add)
		}
		want := "\ufeff# why" + end + strings.Join(slices.Compact(slices.Sorted(slices.Values(slices.Concat(old, add)))), end) + last
		if err != nil || string(file.Bytes) != want {
			t.Fatalf("got %v, %v; want %q", file, err, want)
		}
	})
}

func TestAnUnsortedFileGrowsAtItsEnd(t *testing.T) {
	file, _ := waiver.Parse("waives.txt", []byte("c SKIP\na SKIP\n"))
	if edited, err := file.Edited(nil, []string{"b SKIP"}); err != nil || string(edited.Bytes) != "c SKIP\na SKIP\nb SKIP\n" {
		t.Errorf("got %v, %v", edited, err)
	}
}

func TestSkipRefusesWhatCIWouldMisread(t *testing.T) {
	if line, err := waiver.Skip("DGX_H100", `unittest/a -k "b"`, "https://nvbugs/1"); err != nil || line != `full:DGX_H100/unittest/a -k "b" SKIP (https://nvbugs/1)` {
		t.Errorf("got %q, %v", line, err)
	}
	for _, parts := range [][3]string{{"", "t[#1]", "r"}, {"", "t", "a) b"}, {"", "t", ""}, {"", "t\nu", "r"}, {"", "t[a XFAIL]", "r"}, {"a/b", "t", "r"}} {
		if line, err := waiver.Skip(parts[0], parts[1], parts[2]); err == nil {
			t.Errorf("%q is accepted", line)
		}
	}
}
