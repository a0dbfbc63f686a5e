package slurm

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runTied runs a command that dies with this process, so that the sbatch of a
// killed caller cannot add a job after its successor has looked for one.
func runTied(command *exec.Cmd) error {
	// The kernel sends the signal when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command.Run()
}
