package nvml

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// farewell is how long a dismissed child has to hand over its queued Xids.
const farewell = 200 * time.Millisecond

// servable records that this binary turns into the child when asked. Any other
// would start over as itself, and a test binary would do so without end.
var servable bool

// ServeIfChild turns the process into the NVML child, and never returns, if a
// Monitor started it as one. Call it first in main and in TestMain.
func ServeIfChild() {
	servable = true
	if len(os.Args) != 2 || os.Args[1] != childArgument {
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(2)
	}
	// Unlike os.Exit, this does not wait on the race detector or coverage.
	syscall.Exit(0)
}

// child is the monitor's hold on the process that has NVML loaded.
type child struct {
	process  *os.Process
	requests *os.File
	// theirRequests is the child's end. Held open here too, it keeps a request to
	// a dead child from raising SIGPIPE, which a program may take as an interrupt.
	theirRequests *os.File
	replies       *os.File
	lines         *bufio.Reader
	partial       []byte
	marker        *os.File
	// ended delivers how the process ended.
	ended chan string
}

func startChild(env []string) (*child, error) {
	marker, err := newMarkerFile()
	if err != nil {
		return nil, err
	}
	c := &child{marker: marker, ended: make(chan string, 1)}
	if err := c.launch(env); err != nil {
		closeAll(c.marker, c.requests, c.theirRequests, c.replies)
		return nil, fmt.Errorf("cannot start the NVML process: %w", err)
	}
	return c, nil
}

func (c *child) launch(env []string) error {
	if !servable {
		return errors.New("the program does not call nvml.ServeIfChild")
	}
	var theirReplies *os.File
	var err error
	if c.theirRequests, c.requests, err = os.Pipe(); err != nil {
		return err
	}
	if c.replies, theirReplies, err = os.Pipe(); err != nil {
		return err
	}
	defer theirReplies.Close()
	command := &exec.Cmd{
		// This path holds even when the binary is replaced during a batch.
		Path:        "/proc/self/exe",
		Args:        []string{os.Args[0], childArgument},
		Env:         append(env[:len(env):len(env)], "GOMAXPROCS=1"),
		Stdin:       c.theirRequests,
		ExtraFiles:  []*os.File{theirReplies, c.marker},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := command.Start(); err != nil {
		return err
	}
	c.process, c.lines = command.Process, bufio.NewReader(c.replies)
	// A process stuck in the driver outlives SIGKILL, so nobody waits for this.
	go func() {
		if err := command.Wait(); command.ProcessState == nil {
			c.ended <- err.Error()
		} else {
			c.ended <- command.ProcessState.String()
		}
	}()
	return nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // pipes and shared memory hold nothing to lose; nil is allowed
	}
}

func (c *child) send(asked request) error {
	_ = c.requests.SetWriteDeadline(time.Now().Add(time.Second))
	return json.NewEncoder(c.requests).Encode(asked)
}

// receive returns the next reply, or os.ErrDeadlineExceeded, after which it may
// be called again.
func (c *child) receive(deadline time.Time) (reply, error) {
	if err := c.replies.SetReadDeadline(deadline); err != nil {
		return reply{}, err
	}
	line, err := c.lines.ReadBytes('\n')
	c.partial = append(c.partial, line...)
	if err != nil {
		return reply{}, err
	}
	var answer reply
	err = json.Unmarshal(c.partial, &answer)
	c.partial = c.partial[:0]
	return answer, err
}

// progress returns the child's marker, which changes with every NVML call.
func (c *child) progress() uint64 {
	var word [8]byte
	_, _ = c.marker.ReadAt(word[:], 0) // unread, it blames no call
	return binary.NativeEndian.Uint64(word[:])
}

// dismiss ends the child, passing on the Xids that it still had, and says how it ended.
func (c *child) dismiss(onXid func(xidEvent)) string {
	closeAll(c.requests)
	for deadline := time.Now().Add(farewell); ; {
		answer, err := c.receive(deadline)
		if err != nil {
			break
		}
		if answer.Xid != nil {
			onXid(*answer.Xid)
		}
	}
	_ = c.process.Kill() // it has usually gone already
	closeAll(c.theirRequests, c.replies, c.marker)
	select {
	case how := <-c.ended:
		return how
	case <-time.After(farewell):
		return "stuck in the driver"
	}
}
