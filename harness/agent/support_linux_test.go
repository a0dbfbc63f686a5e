package agent

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/logscan"
	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/nvml"
)

const (
	mib = 1 << 20
	// orderVariable makes the test binary an agent in a process of its own, for
	// tests that kill it, or that need it to be another user or in another cgroup.
	orderVariable = "AGENT_TEST_ORDER"
	heartbeat     = `INFO:     127.0.0.1:51234 - "GET /health HTTP/1.1" 200 OK`
)

type order struct {
	Watch, Job bool
	RunDir     string
	Command    []string
	Limits     Limits
}

type answer struct {
	Result Result
	Error  string
}

func TestMain(m *testing.M) {
	nvml.ServeIfChild()
	var given order
	if json.Unmarshal([]byte(os.Getenv(orderVariable)), &given) != nil {
		m.Run()
		return
	}
	gpus := nvml.Start(nvml.Options{})
	defer gpus.Close()
	agent := New(gpus, scanner())
	var reply answer
	var err error
	if given.Watch {
		_, err = agent.Watch(context.Background(), WatchSpec{RunDir: given.RunDir, SampleInterval: given.Limits.SampleInterval})
	} else {
		reply.Result, err = agent.Supervise(context.Background(), Spec{RunDir: given.RunDir, Dir: given.RunDir, Command: given.Command, Limits: given.Limits, Job: given.Job})
	}
	if err != nil {
		reply.Error = err.Error()
	}
	_ = json.NewEncoder(os.Stdout).Encode(reply)
}

func (o order) variable() string {
	text, _ := json.Marshal(o)
	return orderVariable + "=" + string(text)
}

func scanner() *logscan.Scanner {
	logs, err := logscan.New(configs.Default().Logs)
	if err != nil {
		panic(err)
	}
	return logs
}

// newAgent loads NVML by env, which is nil for the host's own.
func newAgent(t testing.TB, env []string) *Agent {
	gpus := nvml.Start(nvml.Options{Env: env})
	t.Cleanup(gpus.Close)
	return New(gpus, scanner())
}

// shellSpec runs a script in a new run's folder.
func shellSpec(t testing.TB, script string, limits Limits) Spec {
	dir := t.TempDir()
	if limits.Timeout == 0 {
		limits.Timeout = time.Minute
	}
	return Spec{RunDir: dir, Dir: dir, Command: []string{"sh", "-c", script}, Env: append(os.Environ(), proctree.RunDirVariable+"="+dir), Limits: limits}
}

func supervise(t testing.TB, agent *Agent, spec Spec) Result {
	t.Helper()
	result, err := agent.Supervise(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func stoppedBy(result Result) record.Outcome {
	if result.Stop == nil {
		return ""
	}
	return result.Stop.Outcome
}

func textOf(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// wantGone checks the process whose PID a script wrote to a file.
func wantGone(t testing.TB, dir, name string) {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(textOf(dir, name)))
	if err != nil || syscall.Kill(pid, 0) == nil {
		t.Errorf("process %d of %s is still there, or never was: %v", pid, name, err)
	}
}
