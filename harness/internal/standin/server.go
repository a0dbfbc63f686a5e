package standin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	completionsPath = "/v1/completions"
	// listenerDescriptor is where the first of a child's extra files lands.
	listenerDescriptor = 3
	shardMiB           = 32
)

type completionRequest struct {
	Prompt    string `json:"prompt"`
	MaxTokens int    `json:"max_tokens"`
}

func serve(scene scene) error {
	if prompt := scene.Clients[0].InputTokens; prompt > scene.MaxNumTokens {
		return fmt.Errorf("ValueError: The sum of prompt length (%d) and query length (0) should not exceed max_num_tokens (%d)", prompt, scene.MaxNumTokens)
	}
	if err := loadWeights(scene.StandIn.WeightsMiB); err != nil {
		return err
	}
	listener, err := net.FileListener(os.NewFile(listenerDescriptor, "listener"))
	if err != nil {
		return err
	}
	engine := &engine{tokenTime: time.Duration(scene.StandIn.TokenMS) * time.Millisecond}
	attempt, _ := strconv.Atoi(os.Getenv("UNWAIVE_ATTEMPT")) // unset, it is 0
	engine.dropNext.Store(scene.StandIn.DropEvery > 0 && attempt%scene.StandIn.DropEvery == 0)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	routes.Handle("POST "+completionsPath, engine)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() {
		// Stdin ends when the harness is done, or dead.
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = server.Close()
	}()
	fmt.Println("INFO:     Application startup complete.")
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// loadWeights maps and touches real memory. Under a cgroup's limit the kernel
// kills the process, and under an rlimit it refuses the mapping.
func loadWeights(mebibytes int) error {
	var shards [][]byte
	for loaded := 0; loaded < mebibytes; loaded += shardMiB {
		fmt.Printf("Loading weights: %d of %d MiB\n", loaded, mebibytes)
		size := min(shardMiB, mebibytes-loaded) << 20
		shard, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
		if err != nil {
			// Reporting the failure takes memory too.
			for _, shard := range shards {
				_ = syscall.Munmap(shard)
			}
			return fmt.Errorf("mmap failed: %w", err)
		}
		for page := 0; page < size; page += os.Getpagesize() {
			shard[page] = 1
		}
		shards = append(shards, shard)
	}
	return nil
}

// engine streams one line for each token.
type engine struct {
	tokenTime time.Duration
	dropNext  atomic.Bool
}

func (e *engine) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	var asked completionRequest
	if err := json.NewDecoder(request.Body).Decode(&asked); err != nil {
		http.Error(response, err.Error(), http.StatusBadRequest)
		return
	}
	if e.dropNext.Swap(false) {
		http.Error(response, "no free slot", http.StatusServiceUnavailable)
		return
	}
	words := append(strings.Fields(asked.Prompt), ".")
	// Each token has its own deadline, so that late wake-ups on a busy host do not add up.
	due := time.Now()
	for token := range asked.MaxTokens {
		due = due.Add(e.tokenTime)
		time.Sleep(time.Until(due))
		fmt.Fprintln(response, words[token%len(words)])
		if http.NewResponseController(response).Flush() != nil {
			return
		}
	}
}
