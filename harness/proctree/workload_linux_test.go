package proctree

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv"
)

const supervisorVariable = "PROCTREE_TEST_SUPERVISES"

// TestMain lets the test binary be a supervisor that a test can kill.
func TestMain(m *testing.M) {
	if script := os.Getenv(supervisorVariable); script != "" {
		w, err := Start(Command{Args: []string{"sh", "-c", script}, Env: os.Environ(), Output: os.Stdout})
		if err != nil {
			panic(err)
		}
		<-w.Done()
		return
	}
	m.Run()
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !poll(time.Minute, done) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// start runs a command in a folder of its own, which holds its output as "out".
func start(t *testing.T, command Command) (*Workload, string) {
	t.Helper()
	dir := t.TempDir()
	output, err := os.Create(filepath.Join(dir, "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	command.Dir, command.Output = dir, output
	command.Env = append(append(os.Environ(), RunDirVariable+"="+dir), command.Env...)
	w, err := Start(command)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Terminate(0); w.Close() })
	return w, dir
}

func script(text string) Command { return Command{Args: []string{"sh", "-c", text}} }

func textOf(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

// awaitPID returns the process whose PID a script writes to a file.
func awaitPID(t *testing.T, dir, name string) Process {
	t.Helper()
	eventually(t, name+" is written", func() bool { return strings.HasSuffix(textOf(dir, name), "\n") })
	pid, _ := strconv.Atoi(strings.TrimSpace(textOf(dir, name)))
	p, alive := readProcess(pid)
	if !alive {
		t.Fatalf("process %d of %s has ended", pid, name)
	}
	return p
}

func ownChild(t *testing.T, env ...string) *exec.Cmd {
	t.Helper()
	child := exec.Command("sleep", "300")
	child.Env = env
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Process.Kill(); _ = child.Wait() })
	return child
}

func alive(pid int) bool {
	p, found := readProcess(pid)
	return found && !p.Exited()
}

const daemon = `(env -i setsid sh -c 'trap "" TERM; echo $$ >daemon; exec sleep 300' &)`

func TestADaemonThatHidesAndIgnoresSIGTERMIsKilledAndReaped(t *testing.T) {
	w, dir := start(t, script(daemon))
	hidden := awaitPID(t, dir, "daemon")
	<-w.Done()
	if survivors := w.Terminate(20 * time.Millisecond); survivors != nil {
		t.Fatalf("survivors: %v", survivors)
	}
	if _, found := readProcess(hidden.PID); found {
		t.Error("the daemon, or its zombie, is still there")
	}
}

func TestAProcessThatKeepsChangingItsPIDIsCaught(t *testing.T) {
	hop := "import os,time\nend=time.time()+60\nwhile time.time()<end:\n if os.fork(): os._exit(0)\n os.setsid(); os.write(1,b'.'); time.sleep(0.002)"
	w, dir := start(t, Command{Args: []string{testenv.Program(t, "python3"), "-c", hop}})
	eventually(t, "it hops", func() bool { return len(textOf(dir, "out")) > 10 })
	w.Terminate(0)
	hops := len(textOf(dir, "out"))
	time.Sleep(200 * time.Millisecond)
	if now := len(textOf(dir, "out")); now != hops {
		t.Errorf("it hopped %d more times", now-hops)
	}
}

func TestSIGTERMComesFirstEvenForAStoppedProcess(t *testing.T) {
	w, _ := start(t, script(`trap 'exit 7' TERM; kill -STOP $$; sleep 300`))
	eventually(t, "it stops", func() bool { return w.Measure().Processes[0].State == 'T' })
	w.Terminate(time.Minute)
	if exit := w.Ending().Exit; exit == nil || *exit != (record.Exit{Code: 7}) {
		t.Errorf("exit %+v, want status 7", exit)
	}
}

func TestTheCallersOtherChildrenAndWorkloadsAreLeftAlone(t *testing.T) {
	before := ownChild(t)
	w, dir := start(t, script(daemon+"; sleep 300"))
	mine := awaitPID(t, dir, "daemon")
	eventually(t, "the daemon is a member", func() bool { w.Measure(); return w.members[mine.PID] != nil })
	during, finished := ownChild(t), exec.Command("sh", "-c", "exit 3")
	if err := finished.Start(); err != nil {
		t.Fatal(err)
	}
	other, otherDir := start(t, script(`(setsid sh -c 'echo $$ >daemon; exec sleep 300' &); sleep 300`))
	theirs := awaitPID(t, otherDir, "daemon")
	eventually(t, "the child is a zombie", func() bool { return !alive(finished.Process.Pid) })

	w.Terminate(0)
	if mine.Alive() {
		t.Error("the workload's daemon lives")
	}
	for _, pid := range []int{before.Process.Pid, during.Process.Pid, other.PID(), theirs.PID} {
		if !alive(pid) {
			t.Errorf("bystander %d was killed", pid)
		}
	}
	if _ = finished.Wait(); finished.ProcessState.ExitCode() != 3 {
		t.Error("another child's status was taken")
	}
}

func TestUsageKeepsTheWorkOfChildrenThatEnded(t *testing.T) {
	w, dir := start(t, script(`head -c 5000000 /dev/zero >/dev/null; echo $$ >done; sleep 300`))
	awaitPID(t, dir, "done")
	if io := w.Measure().IO; io < 10_000_000 {
		t.Errorf("I/O is %d, want the 10 MB read and written", io)
	}
	w.Terminate(0)
	if usage := w.Measure(); usage.IO < 10_000_000 || len(usage.Processes) != 0 {
		t.Errorf("after the end: %+v", usage)
	}
}

func TestThreadsAreNotProcesses(t *testing.T) {
	threads := "import os,threading,time\nwhile not os.path.exists('go'): time.sleep(.01)\nfor _ in range(5): threading.Thread(target=time.sleep,args=(300,)).start()\nprint(os.getpid(),flush=True)"
	w, dir := start(t, Command{Args: []string{testenv.Python(t), "-c", threads}})
	w.Measure()
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	awaitPID(t, dir, "out")
	if processes := w.Measure().Processes; len(processes) != 1 {
		t.Errorf("processes: %+v", processes)
	}
}

func TestConfinementComesFirstAndChangesNothingElse(t *testing.T) {
	var confined int
	w, dir := start(t, Command{
		Args:    []string{testenv.Program(t, "bash"), "-c", `echo $$ "$1" $TWICE $(module) $(cat); ls /proc/$$/fd/3 2>/dev/null`, "bash", `a "b" $c`},
		Env:     []string{"TWICE=1", "TWICE=2", "BASH_FUNC_module%%=() { echo loaded\n}"},
		Confine: func(pid int) error { confined = pid; return nil },
	})
	<-w.Done()
	if got, want := textOf(dir, "out"), strconv.Itoa(confined)+` a "b" $c 2 loaded`+"\n"; got != want {
		t.Errorf("output %q, want %q", got, want)
	}
}

func TestWhatCannotStartSaysWhy(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"crlf": "#!/bin/sh\r\n", "bare": "echo\n", "ran": "#!/bin/sh\n: >evidence\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for want, command := range map[string]Command{
		"not on PATH":         {Args: []string{"no-such-program"}, Dir: dir},
		"no such file":        {Args: []string{"./absent"}, Dir: dir},
		"Windows line ending": {Args: []string{"./crlf"}, Dir: dir},
		"#!/bin/sh":           {Args: []string{"bare"}, Dir: dir, Env: []string{"PATH=."}},
		"not a folder":        {Args: []string{"true"}, Dir: dir + "/absent"},
		"no command":          {},
		"permission denied":   {Args: []string{"./ran"}, Dir: dir, Confine: func(int) error { return os.ErrPermission }},
	} {
		command.Output = os.Stderr
		if _, err := Start(command); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: error %v, want %q", command.Args, err, want)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "evidence")); err == nil {
		t.Error("a workload ran although it could not be confined")
	}
}

func TestAKilledSupervisorLeavesNothingThatCannotBeFound(t *testing.T) {
	dir := t.TempDir()
	supervisor := exec.Command(os.Args[0])
	supervisor.Dir = dir
	supervisor.Env = append(os.Environ(), supervisorVariable+`=export `+RunDirVariable+`="$PWD"; sleep 300 & echo $! >child
		setsid sh -c 'env -i sleep 300 & echo $! >stray; wait' & sleep 0.2; echo $$ >first; wait`)
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := supervisor.Start(); err != nil {
		t.Fatal(err)
	}
	child, stray, first := awaitPID(t, dir, "child"), awaitPID(t, dir, "stray"), awaitPID(t, dir, "first")
	owner := Self()
	running, _ := readProcess(supervisor.Process.Pid)
	owner.PID, owner.PIDStart = running.PID, running.Start
	if Dead(owner) {
		t.Error("a running supervisor counts as dead")
	}

	_ = syscall.Kill(-supervisor.Process.Pid, syscall.SIGKILL)
	eventually(t, "its zombie counts as dead", func() bool { return Dead(owner) })
	_ = supervisor.Wait()
	eventually(t, "the watchdog has killed the group", func() bool { return !child.Alive() && !first.Alive() })

	neighbour := ownChild(t, RunDirVariable+"="+dir+"-other")
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(filepath.Dir(dir), link); err != nil {
		t.Fatal(err)
	}
	if killed := KillStrays(filepath.Join(link, filepath.Base(dir))); killed != 2 || stray.Alive() || !alive(neighbour.Process.Pid) {
		t.Errorf("killed %d; stray alive: %v; neighbour alive: %v", killed, stray.Alive(), alive(neighbour.Process.Pid))
	}
}

func TestDeathNeedsProof(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*record.Owner)
		dead   bool
	}{
		"this process":      {func(*record.Owner) {}, false},
		"its PID is reused": {func(o *record.Owner) { o.PIDStart-- }, true},
		"no such PID":       {func(o *record.Owner) { o.PID = 1<<22 + 1 }, true},
		"earlier boot":      {func(o *record.Owner) { o.BootID = "other" }, !strings.HasPrefix(Self().Host, "localhost")},
		"other host":        {func(o *record.Owner) { o.Host, o.BootID, o.PID = "other", "other", 1<<22+1 }, false},
		"other container":   {func(o *record.Owner) { o.PIDNamespace, o.PID = "pid:[1]", 1<<22+1 }, false},
		"nothing recorded":  {func(o *record.Owner) { *o = record.Owner{} }, false},
	} {
		owner := Self()
		c.change(&owner)
		if Dead(owner) != c.dead {
			t.Errorf("%s: dead is %v", name, !c.dead)
		}
	}
}

func TestOnlyOlderProcessesOfThisUserAreBystanders(t *testing.T) {
	older := ownChild(t)
	time.Sleep(50 * time.Millisecond)
	began := time.Now()
	time.Sleep(50 * time.Millisecond)
	younger := ownChild(t)
	bystanders := newTree().Bystanders(began)
	has := func(child *exec.Cmd) bool {
		return slices.ContainsFunc(bystanders, func(p Process) bool { return p.PID == child.Process.Pid })
	}
	if !has(older) || has(younger) {
		t.Errorf("older: %v, younger: %v", has(older), has(younger))
	}
}

func TestAGlanceSeesNewProcessesTheirNamesAndTheirMemory(t *testing.T) {
	hold := `import mmap,os,time; m=mmap.mmap(-1,2**24); m.write(b"x"*2**24); p=b"x"*2**25; print(os.getpid(),flush=True); time.sleep(300)`
	w, dir := start(t, script(`until [ -e go ]; do sleep 0.01; done; sleep 300 & exec `+testenv.Python(t)+` -c '`+hold+`'`))
	w.Measure()
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	awaitPID(t, dir, "out")
	processes := w.Glance().Processes
	first := processes[slices.IndexFunc(processes, func(p Process) bool { return p.PID == w.PID() })]
	if len(processes) != 2 || !strings.HasPrefix(first.Name, "python") || first.Shared < 15<<20 || first.Private < 31<<20 || first.Held() >= first.Resident {
		t.Errorf("processes: %+v", processes)
	}
}

func TestMoreProcessesThanStayOpenAreAllFollowed(t *testing.T) {
	const count = maxKeptOpen + 20
	w, dir := start(t, script(`for i in $(seq `+strconv.Itoa(count)+`); do sleep 300 & done; echo $$ >done; wait`))
	awaitPID(t, dir, "done")
	measured, glanced := len(w.Measure().Processes), len(w.Glance().Processes)
	if files, _ := os.ReadDir("/proc/self/fd"); measured != count+1 || glanced != count+1 || len(files) > 50 {
		t.Errorf("%d and %d processes, with %d files open", measured, glanced, len(files))
	}
}
