package proctree

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

func statLine(name string) string {
	return fmt.Sprintf("42 (%s) S 7 8 9 0 -1 4194304 100 0 0 0 11 12 13 14 20 0 3 0 5000 999 250 18446744073709551615 0\n", name)
}

func TestStatIsReadWhateverTheName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringOf(rapid.SampledFrom([]rune("a1 ()\nZ"))).Draw(t, "name")
		var got Process
		want := Process{PID: 42, Parent: 7, group: 8, session: 9, Name: name, State: 'S', Start: 5000, CPU: 500 * time.Millisecond, Resident: 250 * pageSize, threads: 3}
		if !parseStat([]byte(statLine(name)), &got) || got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestTruncatedStatIsRefused(t *testing.T) {
	line := statLine("x")
	for cut := range strings.Index(line, " 250") {
		if parseStat([]byte(line[:cut]), &Process{}) {
			t.Errorf("accepted %q", line[:cut])
		}
	}
}

func TestMappedFilesAreNotHeld(t *testing.T) {
	p := Process{Resident: 111 << 10}
	parseStatus([]byte("Name:\tx\nVmRSS:\t 111 kB\nRssAnon:\t 10 kB\nRssFile:\t 100 kB\nRssShmem:\t 1 kB\n"), &p)
	if p.Held() != 11<<10 {
		t.Errorf("held %d, want 11 KiB", p.Held())
	}
}

func TestAProcessWhoseMainThreadEndedStillRuns(t *testing.T) {
	if (Process{State: 'Z', threads: 4}).Exited() || !(Process{State: 'Z', threads: 1}).Exited() {
		t.Error("only a zombie with no other thread has exited")
	}
}

func FuzzProcFiles(f *testing.F) {
	f.Add([]byte(statLine("a) b")))
	f.Add([]byte("rchar: 1\nwchar: 2\nread_bytes: 3\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var p Process
		if parseStat(text, &p) && !strings.Contains(string(text), "("+p.Name+")") {
			t.Errorf("name %q is not in %q", p.Name, text)
		}
		parseStatus(text, &p)
		parseIO(text)
		lastPID(text)
		parseUptime(text)
	})
}
