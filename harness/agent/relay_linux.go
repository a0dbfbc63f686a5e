package agent

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// pipeSize is the most that Linux allows any user by default.
	pipeSize  = 1 << 20
	chunkSize = 128 << 10
	// gatherPause lets a trickle of lines collect, so that each does not cost a wake-up.
	gatherPause = 2 * time.Millisecond
)

// relay carries a workload's output to its log through a pipe. Given the file
// itself, a script's >/dev/stderr would open it anew and empty it.
type relay struct {
	// input is the end that the workload writes to.
	input *os.File
	log   *os.File
	pipe  int
	// wake ends the copying when its second end is closed.
	wake [2]int
	done chan struct{}

	mu    sync.Mutex
	chunk []byte
	err   error
}

func startRelay(log *os.File) (*relay, error) {
	r := &relay{log: log, done: make(chan struct{}), chunk: make([]byte, chunkSize)}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	r.pipe, r.input = ends[0], os.NewFile(uintptr(ends[1]), "output")
	if err := errors.Join(unix.SetNonblock(r.pipe, true), unix.Pipe2(r.wake[:], unix.O_CLOEXEC)); err != nil {
		return nil, errors.Join(err, unix.Close(r.pipe), r.input.Close())
	}
	_, _ = unix.FcntlInt(uintptr(r.pipe), unix.F_SETPIPE_SZ, pipeSize) // a smaller pipe works too
	go r.copy()
	return r, nil
}

// copy polls by itself, since Go's poller would wake for every write.
func (r *relay) copy() {
	defer close(r.done)
	waits := []unix.PollFd{{Fd: int32(r.pipe), Events: unix.POLLIN}, {Fd: int32(r.wake[0]), Events: unix.POLLIN}}
	for waits[1].Revents == 0 {
		_, _ = unix.Poll(waits, -1) // a signal only makes it look early
		if r.move() < chunkSize/4 && waits[1].Revents == 0 {
			time.Sleep(gatherPause)
		}
	}
}

// move copies at most a pipeful, so that a flood cannot hold up the caller.
// After a failed write it goes on reading, and the workload is never blocked.
func (r *relay) move() (moved int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for moved < pipeSize {
		n, _ := unix.Read(r.pipe, r.chunk) // it fails only when there is nothing to read
		if n <= 0 {
			break
		}
		if moved += n; r.err == nil {
			_, r.err = r.log.Write(r.chunk[:n])
		}
		if n < len(r.chunk) {
			break
		}
	}
	return moved
}

// flush returns once all that was written before is in the log, or is lost.
func (r *relay) flush() error {
	r.move()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

func (r *relay) close() {
	_ = unix.Close(r.wake[1])
	<-r.done
	_ = errors.Join(unix.Close(r.wake[0]), unix.Close(r.pipe), r.input.Close())
}
