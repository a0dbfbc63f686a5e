//go:build !linux

package proctree

import "errors"

func adoptOrphans() error {
	return errors.New("workloads run on Linux only; this build reads reports")
}

func isProcess(int) bool { return false }
