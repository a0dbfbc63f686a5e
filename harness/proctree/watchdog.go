package proctree

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// watchdogScript reads a process group's id, and kills the group if its input
// then ends without a second line, as it does when the supervisor is killed.
const watchdogScript = `trap '' HUP INT TERM
read -r group || group=
[ "$group" = dismissed ] && exit
read -r _ && exit
[ -n "$group" ] && kill -s KILL -- "-$group"
[ -d "$1" ] || exit
for _ in 1 2 3 4 5; do
	while read -r pid; do kill -s KILL "$pid"; done <"$1/cgroup.procs"
	rmdir "$1" && exit
	sleep 1
done`

// watchdog keeps a workload from holding its GPUs after the supervisor's death.
type watchdog struct {
	process *exec.Cmd
	orders  io.WriteCloser
}

func startWatchdog(cgroup string) (*watchdog, error) {
	process := exec.Command(shell, "-c", watchdogScript, "unwaive-watchdog", cgroup)
	process.Env = []string{"PATH=/usr/bin:/bin"}
	process.Dir = "/"
	// In a group of its own, it outlives a kill of the supervisor's group.
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	orders, err := process.StdinPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the watchdog: %w", err)
	}
	return &watchdog{process: process, orders: orders}, nil
}

func (w *watchdog) guard(group int) { fmt.Fprintln(w.orders, group) }

func (w *watchdog) dismiss() {
	fmt.Fprintln(w.orders, "dismissed")
	_ = w.process.Wait() // its status says nothing
}
