package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestInputPastALimitIsRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	w := newWorkdir(t)
	// Each thread's stack counts against the cap.
	w.env = append(w.env, "GOMAXPROCS=2")
	// A sparse file of 64 GiB takes no room, and could never be read whole under the cap.
	if err := os.Truncate(w.write("huge", "test_a.py::test_one SKIP\n"), 64<<30); err != nil {
		t.Fatal(err)
	}
	aliases := "a: &a [x,x,x,x,x,x,x,x,x,x]\n"
	for name := 'b'; name <= 'l'; name++ {
		aliases += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+",", 10) + "]\n"
	}
	w.write("aliases.yaml", aliases)
	w.write("deep.yaml", "a: "+strings.Repeat("[", 100_000))
	var member bytes.Buffer
	packer := gzip.NewWriter(&member)
	_, err := packer.Write(bytes.Repeat([]byte("\n"), 16<<20))
	if err := errors.Join(err, packer.Close()); err != nil {
		t.Fatal(err)
	}
	w.write("bomb.log.gz", strings.Repeat(member.String(), 64))

	for _, test := range []struct{ says, args string }{
		{"limit", "list --waives huge"},
		{"limit", "doctor --config huge"},
		{"aliases.yaml", "report --config aliases.yaml"},
		{"deep.yaml", "report --config deep.yaml"},
		{"limit", "run --case c --baseline huge -- true"},
		{"16 GiB", "import --case c --platform H100 huge"},
		{"limit", "soak record --junit huge --platform H100"},
		{"bomb.log.gz", "inspect bomb.log.gz"},
		{"-n", "run --case c -n 1000000000 -- true"},
	} {
		cmd := exec.Command("sh", append([]string{"-c", `ulimit -d 262144 && exec "$@"`, "sh", w.binary}, strings.Fields(test.args)...)...)
		cmd.Dir, cmd.Env = w.dir, w.env
		output, _ := cmd.CombinedOutput()
		if text := string(output); cmd.ProcessState.ExitCode() != exitTrouble || !strings.Contains(text, test.says) || strings.Contains(text, "goroutine") {
			t.Errorf("%s: status %d:\n%.400s", test.args, cmd.ProcessState.ExitCode(), output)
		}
	}
}
