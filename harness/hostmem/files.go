package hostmem

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// readText is empty for a file that is absent. It avoids os.ReadFile, which
// makes twice the system calls for each of the small files read every second.
func readText(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd) //nolint:errcheck // only read
	var text bytes.Buffer
	var block [4096]byte
	for {
		n, err := unix.Read(fd, block[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return text.String()
		}
		text.Write(block[:n])
	}
}

// readNumber fails for a file that is absent or holds a word such as "max".
func readNumber(path string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimSpace(readText(path)), 10, 64)
	return number, err == nil
}

// counter finds the number that follows a whole word, as in "oom_kill 3" or
// "Node 0 MemFree:  24230668 kB".
func counter(text, name string) (uint64, bool) {
	for from := 0; ; {
		at := strings.Index(text[from:], name+" ")
		if at < 0 {
			return 0, false
		}
		at += from
		from = at + len(name) + 1
		if at > 0 && text[at-1] != '\n' && text[at-1] != ' ' {
			continue
		}
		rest := strings.TrimLeft(text[from:], " ")
		if end := strings.IndexAny(rest, " \n"); end >= 0 {
			rest = rest[:end]
		}
		number, err := strconv.ParseUint(rest, 10, 64)
		return number, err == nil
	}
}

func sumOf(text string, names ...string) uint64 {
	var sum uint64
	for _, name := range names {
		number, _ := counter(text, name)
		sum += number
	}
	return sum
}

// writeNumber sets a kernel file, and never creates one.
func writeNumber(path string, number uint64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strconv.FormatUint(number, 10))
	return errors.Join(err, file.Close())
}

// minus stops at zero: the kernel's figures are not read at one instant.
func minus(a, b uint64) uint64 { return a - min(a, b) }
