package waiver

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv"
)

func parse(t interface{ Fatal(...any) }, text string) *File {
	file, err := Parse("waives.txt", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestSoundLines(t *testing.T) {
	for line, want := range map[string][5]string{
		"a.py::t SKIP (https://nvbugs/12)":                {"", "a.py::t", "SKIP", "12", "https://nvbugs/12"},
		"  full:H20-3e/a/b.py::t[x/y]  SKIP  ":            {"H20-3e", "a/b.py::t[x/y]", "SKIP", "", ""},
		"a.py::t SKIP # https://nvbugs/12":                {"", "a.py::t", "SKIP", "", ""},
		"a.py::t SKIP (SKIP for now) see https://bugs/12": {"", "a.py::t", "SKIP", "", "SKIP for now"},
		"a.py::t SKIP(f(x) fails)":                        {"", "a.py::t", "SKIP", "", "f(x"},
		"a.py::t XFAIL (was SKIP)":                        {"", "a.py::t", "XFAIL", "", "was SKIP"},
		"a.py::t UNSTABLE (nvbug 7)":                      {"", "a.py::t", "UNSTABLE", "7", "nvbug 7"},
		`unittest/a.py -m "not (p or q)" SKIP (no room)`:  {"", `unittest/a.py -m "not (p or q)"`, "SKIP", "", "no room"},
	} {
		w := parse(t, line).Waivers[0]
		if got := [5]string{w.Scope, w.Test, w.Marker, w.Bug, w.Reason}; got != want || w.Problem+w.Warning != "" {
			t.Errorf("%q: got %q %s%s, want %q", line, got, w.Problem, w.Warning, want)
		}
	}
}

func TestOddLinesSayWhyAndHideNothing(t *testing.T) {
	for line, want := range map[string]string{
		"a.py::t":                           "has no SKIP",
		"<<<<<<< HEAD":                      "has no SKIP",
		"a.py::t[#1] SKIP":                  "has no SKIP",
		"a.py::t skip (x)":                  "only in capitals",
		"a.py::t\tSKIP (x)":                 "after a space",
		"a.py::t TIMEOUT (90)":              "sets a limit",
		"a.py::t TIMEOUT (90) SKIP (x)":     "TIMEOUT (90) for part of the id",
		"a.py::t ISOLATION SKIP":            "ISOLATION for part of the id",
		"full:H100 SKIP":                    "full:SCOPE/ID",
		"FULL:H100/a.py SKIP":               "full:SCOPE/ID",
		"a.py::t[${size}] SKIP":             "Mako",
		strings.Repeat("a", 9000) + " SKIP": "limit of 8 KiB",
	} {
		waivers := parse(t, line+"\n\n# note\nb.py::u SKIP").Waivers
		if len(waivers) != 2 || !strings.Contains(waivers[0].Problem, want) || waivers[0].Skips(waivers[0].Test) || waivers[1].Line != 4 {
			t.Errorf("%.40q: got %+v, want a problem with %q", line, waivers, want)
		}
	}
	for _, line := range []string{"a.py::t SKIP https://nvbugs/12", "a.py::t SKIP (https://nvbugs/12#c3)"} {
		if w := parse(t, line).Waivers[0]; w.Warning == "" || w.Problem != "" || w.Bug != "12" {
			t.Errorf("%q must stay a waiver, with a warning: %+v", line, w)
		}
	}
}

func TestBugNumber(t *testing.T) {
	for text, want := range map[string]string{
		"https://nvbugspro.nvidia.com/bug/41":    "41",
		"https://nvbugs/41, https://nvbugs/42":   "41",
		"https://nvbugs/41/":                     "41",
		"https://nvbugs/41/3":                    "41",
		"https://example.com/o/r/issues/41":      "41",
		"https://example.com/show_bug.cgi?id=41": "41",
		"see NVBug: 41.":                         "41",
		"41":                                     "41",
		"https://chat.example.com/C05/p1704":     "",
		"https://10.0.0.1/dashboard":             "",
		"debug 41 ranks":                         "",
		"headsize is 80/96":                      "",
	} {
		if got := BugNumber(text); got != want {
			t.Errorf("BugNumber(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestSkips(t *testing.T) {
	for _, c := range []struct {
		test, id string
		want     bool
	}{
		{"a.py::t[1]", "a.py::t[1]", true},
		{"a.py::t", "a.py::t[1]", false},
		{"a.py", "a.py::t", false},
		{"unittest/a.py", "unittest/a.py::C::t[1]", true},
		{"unittest/a.py::C::t", "unittest/a.py::C::t[1]", true},
		{"unittest/a.py::C::t", "unittest/a.py::C::t2", false},
		{"unittest/a.py", `unittest/a.py -k "x"`, true},
		{"unittest/a.py", "unittest/a.py unittest/b.py", false},
		{`unittest/a.py -k "x"`, "unittest/a.py::test_x", false},
		{"unittest/d", "unittest/d/a.py", false},
		{"unittest/d", `unittest/d -k "x"`, false},
		{"test_unittests.py::test_unittests_v2[unittest/d]", "unittest/d", true},
	} {
		if got := (Waiver{Waiver: record.Waiver{Test: c.test}}).Skips(c.id); got != c.want {
			t.Errorf("%q skips %q: %v", c.test, c.id, got)
		}
	}
}

func TestAppliesTo(t *testing.T) {
	for scope, want := range map[string]bool{"": true, "DGX_B200": true, "DGX_B200-PyTorch-1": true, "sm100": true, "B200": false, "DGX_B200-PyTorch": false, "sm90": false} {
		if got := (Waiver{Waiver: record.Waiver{Scope: scope}}).AppliesTo("DGX_B200-PyTorch-1", "sm100"); got != want {
			t.Errorf("scope %q: %v", scope, got)
		}
	}
}

// However the file is saved, each line reads back, and its span is that line alone.
func TestLinesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		newline := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "newline")
		text := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark")
		var want []record.Waiver
		var lines []string
		for i := range rapid.IntRange(1, 8).Draw(t, "count") {
			w := Waiver{Waiver: record.Waiver{
				Line: 2*i + 1, Marker: "SKIP", Reason: rapid.StringMatching(`[a-cé ]{1,5}`).Draw(t, "reason"),
				Scope: rapid.SampledFrom([]string{"", "GB300"}).Draw(t, "scope"),
				Test:  rapid.StringMatching(`a/b\.py::t\[[a-z/:,'"() é]{0,9}\]`).Draw(t, "test"),
			}}
			want, lines = append(want, w.Waiver), append(lines, fmt.Sprintf("%s SKIP (%s)%s", w.ScopedTest(), w.Reason, newline))
			text += lines[i] + rapid.SampledFrom([]string{"", " \t", "# ü SKIP"}).Draw(t, "filler") + newline
		}
		if rapid.Bool().Draw(t, "utf16") {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.TrimPrefix(text, "\ufeff"))
		}
		file := parse(t, text)
		if len(file.Waivers) != len(want) {
			t.Fatalf("got %d waivers, want %d", len(file.Waivers), len(want))
		}
		for i, got := range file.Waivers {
			if got.Waiver != want[i] || string(file.Bytes[got.Span.Start:got.Span.End]) != lines[i] {
				t.Fatalf("got %+v, want %+v", got, want[i])
			}
		}
	})
}

func TestWrongFilesAreRefused(t *testing.T) {
	for want, content := range map[string][]byte{"limit of 4096 KiB": bytes.Repeat([]byte("a"), maxFileBytes+1), "NUL": []byte("\x7fELF\x00")} {
		path := filepath.Join(t.TempDir(), "waives.txt")
		if err := os.WriteFile(path, content, 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestUpstreamFiles(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, "upstream", "waives"), "*.txt"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for _, path := range paths {
		file, err := Read(path)
		if err != nil {
			t.Fatal(err)
		}
		want, err := os.ReadFile(strings.TrimSuffix(path, ".txt") + ".expected.tsv")
		if err != nil {
			t.Fatal(err)
		}
		got := "line\tscope\ttest_id\tmarker\tbug_id\n"
		for _, w := range file.Waivers {
			got += fmt.Sprintf("%d\t%s\t%s\t%s\t%s%s%s\n", w.Line, w.Scope, w.Test, w.Marker, w.Bug, w.Problem, w.Warning)
		}
		if diff := cmp.Diff(string(want), got); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("\ufefffull:A/b.py::t[x] SKIP (https://nvbugs/1) # c\r\n\nfull:/ XFAIL (\r%"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		file, err := Parse("waives.txt", raw)
		if err != nil {
			t.Skip()
		}
		end := 0
		for _, w := range file.Waivers {
			line := string(file.Bytes[w.Span.Start:w.Span.End])
			if w.Span.Start < end || (w.Problem == "" && !strings.Contains(line, w.ScopedTest())) {
				t.Fatalf("%+v does not lie in %q", w, line)
			}
			end = w.Span.End
		}
	})
}
