package footprint

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOnlyUnwrittenPartsOfTheProgramAreUnmapped(t *testing.T) {
	part := func(header, anonymous, swap string) string {
		return header + "\nRss:  8 kB\nAnonymous:  " + anonymous + " kB\nSwap:  " + swap + " kB\nVmFlags: rd mr\n"
	}
	smaps := part("1000-2000 r-xp 0 fe:00 7   /my bin/unwaive", "0", "0") +
		part("2000-3000 r--p 0 fe:00 7   /my bin/unwaive", "4", "0") +
		part("3000-4000 r--p 0 fe:00 7   /my bin/unwaive", "0", "4") +
		part("4000-5000 rw-p 0 fe:00 7   /my bin/unwaive", "0", "0") +
		part("5000-6000 r-xp 0 fe:00 8   /usr/lib/libnvidia-ml.so.1", "0", "0") +
		part("6000-7000 r--p 0 00:00 0 ", "0", "0")
	if got := pristine(smaps, "/my bin/unwaive"); !slices.Equal(got, []mapping{{0x1000, 0x2000}}) {
		t.Errorf("got %x", got)
	}
	if got := pristine(smaps, ""); got != nil {
		t.Errorf("with no program: %x", got)
	}
}

func TestTheProgramRunsOnAfterShrinking(t *testing.T) {
	Shrink()
	program, _ := os.Executable()
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil || !strings.Contains(string(smaps), program) || len(pristine(string(smaps), program)) == 0 {
		t.Errorf("no part of %s is found in its own mappings: %v", program, err)
	}
}
