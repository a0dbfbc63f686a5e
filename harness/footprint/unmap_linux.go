package footprint

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func unmapProgram() {
	program, _ := os.Readlink("/proc/self/exe")
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for _, part := range pristine(string(smaps), program) {
		// Without the first advice, one touch can map 2 MiB again. If either
		// fails, the pages merely stay.
		for _, advice := range []uintptr{unix.MADV_NOHUGEPAGE, unix.MADV_DONTNEED} {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, part.start, part.end-part.start, advice)
		}
	}
}

type mapping struct{ start, end uintptr }

// pristine picks the read-only mappings of program that are just as in its file.
// One that the loader or a debugger wrote to has pages of its own, in memory or
// in swap, which unmapping would lose.
//
//	00411000-00d4c000 r-xp 00011000 fe:00 1234   /usr/bin/unwaive
//	Anonymous:             0 kB
//	Swap:                  0 kB
func pristine(smaps, program string) []mapping {
	var found []mapping
	var current mapping
	ours, unwritten := false, false
	for line := range strings.Lines(smaps) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end)
			ours = err == nil && program != "" && !strings.Contains(fields[1], "w") && strings.HasSuffix(line, " "+program+"\n")
			unwritten = false
		case fields[0] == "Anonymous:":
			unwritten = fields[1] == "0"
		case fields[0] == "Swap:" && fields[1] == "0" && ours && unwritten:
			found = append(found, current)
		}
	}
	return found
}
