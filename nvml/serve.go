//go:build linux && cgo

package nvml

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/unwaive/unwaive/harness/footprint"
)

const markerSize = 8

// newMarkerFile returns a nameless file for the word that the child shares.
func newMarkerFile() (*os.File, error) {
	var file *os.File
	if descriptor, err := unix.MemfdCreate("nvml-marker", unix.MFD_CLOEXEC); err == nil {
		file = os.NewFile(uintptr(descriptor), "nvml-marker")
	} else if file, err = os.CreateTemp("", "nvml-marker"); err == nil { // kernels before 3.17
		_ = os.Remove(file.Name())
	} else {
		return nil, err
	}
	if _, err := file.Write(make([]byte, markerSize)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// serve is the child's whole life: it answers requests until their pipe
// closes, which the kernel sees to however the parent ends.
func serve() error {
	// Slurm signals every process of a step, and the last reading comes after that.
	signal.Ignore(syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	debug.SetGCPercent(25) // a heap of 1 MiB instead of 4
	time.AfterFunc(time.Second, footprint.Shrink)
	shared, err := unix.Mmap(markerDescriptor, 0, markerSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("%s is for unwaive's own use: %w", childArgument, err)
	}
	// Waiting in the runtime's poller lets its other threads sleep too.
	if err := unix.SetNonblock(0, true); err != nil {
		return err
	}
	requests := json.NewDecoder(os.NewFile(0, "requests"))
	replies := json.NewEncoder(os.NewFile(replyDescriptor, "replies"))
	var writing sync.Mutex
	send := func(r reply) {
		writing.Lock()
		defer writing.Unlock()
		_ = replies.Encode(r) // it fails only once the parent has gone
	}
	gpus := newDriver((*atomic.Uint64)(unsafe.Pointer(&shared[0])), send)
	for {
		var next request
		if err := requests.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		// The monitor asks one thing at a time; this loop stays free to notice
		// the pipe closing while a call is blocked.
		go func() { send(gpus.answer(next)) }()
	}
	// Xids still queued would die with this process.
	flushed := make(chan struct{})
	go func() {
		gpus.xids.flush()
		close(flushed)
	}()
	select {
	case <-flushed:
	case <-time.After(farewell / 2):
	}
	return nil
}
