// Package proctree starts, follows and ends a workload with all of its
// descendants, and proves whether a supervisor is dead. It reads /proc, as
// described in proc(5).
package proctree

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"
)

// clockTick is USER_HZ, which is 100 on every architecture that Go supports.
const clockTick = 10 * time.Millisecond

var pageSize = uint64(os.Getpagesize())

// Process is one reading of a process. Sizes are in bytes.
type Process struct {
	PID, Parent    int
	group, session int
	Name           string
	// State is the kernel's letter, such as R, S, D or Z.
	State byte
	// Start is in clock ticks since boot.
	Start uint64
	// CPU and IO include the children that the process has waited for.
	CPU time.Duration
	IO  uint64
	// Resident counts mapped files too; Private and Shared are the parts of it
	// that the kernel cannot drop.
	Resident, Private, Shared uint64
	threads                   uint64
}

// Held is the process's memory without reclaimable page cache.
func (p Process) Held() uint64 { return p.Private + p.Shared }

// Exited reports a process that only waits to be reaped. One whose main thread
// has ended looks like a zombie too, while its other threads run on.
func (p Process) Exited() bool { return (p.State == 'Z' || p.State == 'X') && p.threads <= 1 }

// parseStat reads /proc/PID/stat into p, leaving the other figures alone:
//
//	4242 (python3) S 4200 4200 4200 0 -1 ...
func parseStat(line []byte, p *Process) bool {
	// The name may itself hold spaces and brackets.
	open, shut := bytes.IndexByte(line, '('), bytes.LastIndexByte(line, ')')
	if open < 0 || shut < open || shut+2 >= len(line) {
		return false
	}
	// Indexes are the field numbers of proc(5).
	var field [25]uint64
	rest := line[shut+2:]
	for number := 3; number < len(field); number++ {
		if len(rest) == 0 {
			return false
		}
		field[number] = leadingNumber(rest)
		_, rest, _ = bytes.Cut(rest, []byte{' '})
	}
	if name := line[open+1 : shut]; p.Name != string(name) {
		p.Name = string(name)
	}
	p.PID, p.State = int(leadingNumber(line)), line[shut+2]
	p.Parent, p.group, p.session = int(field[4]), int(field[5]), int(field[6])
	p.CPU = time.Duration(field[14]+field[15]+field[16]+field[17]) * clockTick
	p.threads, p.Start, p.Resident = field[20], field[22], field[24]*pageSize
	return true
}

// parseStatus reads the kinds of resident memory from /proc/PID/status.
func parseStatus(text []byte, p *Process) {
	private, found := labelled(text, "\nRssAnon:")
	shared, _ := labelled(text, "\nRssShmem:")
	p.Private, p.Shared = private<<10, shared<<10
	if !found {
		// Kernels before 4.5 do not tell the kinds apart.
		p.Private = p.Resident
	}
}

// parseIO adds up /proc/PID/io. Page faults on a mapped file show only in read_bytes.
func parseIO(text []byte) uint64 {
	read, _ := labelled(text, "rchar:")
	written, _ := labelled(text, "wchar:")
	fetched, _ := labelled(text, "read_bytes:")
	return read + written + fetched
}

func labelled(text []byte, label string) (uint64, bool) {
	_, rest, found := bytes.Cut(text, []byte(label))
	return leadingNumber(bytes.TrimLeft(rest, " \t")), found
}

func leadingNumber(text []byte) uint64 {
	var number uint64
	for _, digit := range text {
		if digit < '0' || digit > '9' {
			break
		}
		number = number*10 + uint64(digit-'0')
	}
	return number
}

func procPath(pid int, file string) string { return "/proc/" + strconv.Itoa(pid) + "/" + file }

// procText is empty when the process is gone or not ours to read.
func procText(pid int, file string) string {
	text, _ := os.ReadFile(procPath(pid, file))
	return string(text)
}

func readProcess(pid int) (Process, bool) {
	var p Process
	ok := parseStat([]byte(procText(pid, "stat")), &p)
	return p, ok
}

// Environment is the environment that a process was started with.
type Environment []string

// EnvironmentOf is empty when the process is gone or belongs to another user.
func EnvironmentOf(pid int) Environment { return nulSeparated(procText(pid, "environ")) }

// Get is empty for a variable that is not set.
func (e Environment) Get(name string) string {
	value := ""
	for _, entry := range e {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}

// Arguments returns a process's command line.
func Arguments(pid int) []string { return nulSeparated(procText(pid, "cmdline")) }

// Program is the path of a process's executable, or empty.
func Program(pid int) string {
	program, _ := os.Readlink(procPath(pid, "exe"))
	return program
}

func nulSeparated(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

// Proportional is like Held, but splits each page among the processes that
// share it, so that a sum counts it once. It walks the page tables, which is slow.
func (p Process) Proportional() uint64 {
	text := []byte(procText(p.PID, "smaps_rollup"))
	private, split := labelled(text, "\nPss_Anon:")
	shared, _ := labelled(text, "\nPss_Shmem:")
	if split {
		return (private + shared) << 10
	}
	if all, found := labelled(text, "\nPss:"); found {
		return min(all<<10, p.Held())
	}
	if now, alive := readProcess(p.PID); !alive || now.Resident == 0 {
		return 0
	}
	return p.Held()
}

// WaitChannels counts a process's threads by the kernel function they sleep in.
func WaitChannels(pid int) map[string]int {
	channels := map[string]int{}
	threads, _ := os.ReadDir(procPath(pid, "task"))
	for _, thread := range threads {
		channel := procText(pid, "task/"+thread.Name()+"/wchan")
		if channel == "" || channel == "0" {
			channel = "running or hidden"
		}
		channels[channel]++
	}
	return channels
}

// Alive reports whether the process still runs.
func (p Process) Alive() bool {
	now, found := readProcess(p.PID)
	return found && now.Start == p.Start && !now.Exited()
}
