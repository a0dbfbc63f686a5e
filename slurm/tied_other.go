//go:build !linux

package slurm

import "os/exec"

func runTied(command *exec.Cmd) error { return command.Run() }
