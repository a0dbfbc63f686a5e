package standin

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
)

// conduct plays upstream's pytest. Like a check of the exit status alone, it
// does not notice a lost request.
func conduct(id string) error {
	fmt.Println("This workload is a stand-in: it uses no GPU and no model.")
	server, url, err := startServer(id)
	if err != nil {
		return err
	}
	// The listener is open already, so this waits until the server answers or dies.
	health, err := loopback.Get(url + "/health")
	if err != nil {
		return fmt.Errorf("the server ended before it was ready: %w", server.stop())
	}
	if err := health.Body.Close(); err != nil {
		return errors.Join(err, server.stop())
	}
	client, err := start("trtllm-benchmark.0.0.log", nil, "client", id, url)
	if err == nil {
		err = client.stop()
	}
	return errors.Join(err, server.stop())
}

// loopback uses no proxy, whatever the environment says.
var loopback = &http.Client{Transport: &http.Transport{}}

func startServer(id string) (server *child, url string, err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, "", err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, "", err
	}
	defer socket.Close()
	server, err = start("trtllm-serve.0.log", []*os.File{socket}, "server", id)
	return server, "http://" + listener.Addr().String(), err
}

type child struct {
	process *exec.Cmd
	stdin   io.Closer
}

// start runs this binary in another role, with its output in a log of the run's folder.
func start(logName string, inherited []*os.File, args ...string) (*child, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(os.Getenv("UNWAIVE_RUN_DIR"), logName))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	process := exec.Command(binary, append([]string{Subcommand}, args...)...)
	process.Stdout, process.Stderr, process.ExtraFiles = log, log, inherited
	stdin, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &child{process, stdin}, process.Start()
}

// stop closes the child's stdin, which ends a server, and waits for it.
func (c *child) stop() error {
	return errors.Join(c.stdin.Close(), c.process.Wait())
}
