//go:build linux && cgo

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/unwaive/unwaive/harness/record"
)

// runOnce prepares one run of a command, with dir as its ledger and its folder.
func runOnce(unwaive, dir string, command ...string) *exec.Cmd {
	run := exec.Command(unwaive, append([]string{"run", "--ledger", dir, "--case", "gpu-check", "-n", "1", "--"}, command...)...)
	run.Dir = dir
	return run
}

// readRecord decodes the ledger's one file of that name.
func readRecord[T any](ledger, name string) (value T, err error) {
	var content []byte
	err = filepath.WalkDir(ledger, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			content, err = os.ReadFile(path)
		}
		return err
	})
	if err != nil || content == nil {
		return value, errors.Join(fmt.Errorf("the ledger has no %s", name), err)
	}
	return value, json.Unmarshal(content, &value)
}

func checkOOM(unwaive string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ledger, err := os.MkdirTemp("", "gpucheck")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(ledger) }()
	output, runErr := runOnce(unwaive, ledger, self, "-exhaust").CombinedOutput()
	fmt.Printf("%s", output)
	run, err := readRecord[record.Run](ledger, record.RunFile)
	if err != nil {
		return errors.Join(err, runErr)
	}
	if run.Outcome != record.GPUOOM {
		return fmt.Errorf("the outcome is %s", run.Outcome)
	}
	node, err := readRecord[record.Node](ledger, record.NodeFile)
	if err != nil {
		return err
	}
	for _, gpu := range node.GPU.GPUs {
		if gpu.MemoryPeak != nil && gpu.MemoryBefore != nil && *gpu.MemoryPeak >= *gpu.MemoryBefore+heldBytes {
			fmt.Printf("GPU %d: %d MiB before, %d MiB at the peak\n", gpu.Index, *gpu.MemoryBefore/mebibyte, *gpu.MemoryPeak/mebibyte)
			return nil
		}
	}
	return errors.New("no GPU's peak shows the memory that the workload held")
}
