// Package standin is the demo's workload: a harness that starts an inference
// server and a load client, all real processes that talk over loopback. The
// server has no model. It fills memory with weights and sleeps for each token.
package standin

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/textfile"
)

// Subcommand is the first argument with which the harness starts this binary again.
const Subcommand = "demo-workload"

// Play takes a role and a test id, and for the client the server's URL.
func Play(args []string) error {
	usage := errors.New("`unwaive demo` starts this command; it takes harness ID, server ID or client ID URL")
	if len(args) < 2 {
		return usage
	}
	scene, err := readScene(args[1])
	switch role := args[0]; {
	case err != nil:
		return err
	case role == "harness":
		return conduct(args[1])
	case role == "server":
		return serve(scene)
	case role == "client" && len(args) == 3:
		return benchmark(scene.Clients[0], args[2])
	default:
		return usage
	}
}

// scene is one entry of a perf-sanity config's server_configs.
type scene struct {
	Name         string `yaml:"name"`
	MaxNumTokens int    `yaml:"max_num_tokens"`
	StandIn      struct {
		WeightsMiB int `yaml:"weights_mib"`
		TokenMS    int `yaml:"token_ms"`
		// DropEvery makes every nth attempt lose a request.
		DropEvery int `yaml:"drop_every"`
	} `yaml:"stand_in"`
	Clients []load `yaml:"client_configs"`
}

type load struct {
	Concurrency  int `yaml:"concurrency"`
	Iterations   int `yaml:"iterations"`
	InputTokens  int `yaml:"isl"`
	OutputTokens int `yaml:"osl"`
}

var aggregatedID = regexp.MustCompile(`\[aggr-(\w+)-(.+)\]$`)

// readScene reads from the working directory, which is the demo's repository.
func readScene(id string) (scene, error) {
	parts := aggregatedID.FindStringSubmatch(id)
	if parts == nil {
		return scene{}, fmt.Errorf("%q is no case of the demo", id)
	}
	path := filepath.Join(configs.Default().Upstream.AggregatedConfigs, parts[1]+".yaml")
	root, err := textfile.ReadYAML(path)
	if err != nil {
		return scene{}, err
	}
	var config struct {
		Servers []scene `yaml:"server_configs"`
	}
	if root != nil {
		if err := root.Decode(&config); err != nil {
			return scene{}, textfile.YAMLError(path, err)
		}
	}
	for _, server := range config.Servers {
		if server.Name == parts[2] && len(server.Clients) == 1 {
			return server, nil
		}
	}
	return scene{}, fmt.Errorf("%s: no server named %s with one client", path, parts[2])
}
