package perfcase

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/textfile"
)

// Workload is what a config says of one case.
type Workload struct {
	// Config is relative to the checkout.
	Config string
	// Nodes and GPUs (of all nodes) are 0 when the config gives no node size.
	Nodes, GPUs int
	// SupportedGPUs is the config's own claim, which upstream never checks.
	SupportedGPUs []string
	Warnings      []string
	clients       []record.Client
}

// Clients returns one client for each result block, keyed for the history of
// the given GPU type.
func (w Workload) Clients(historyGPU string) []record.Client {
	clients := slices.Clone(w.clients)
	for i, client := range clients {
		if client.History != nil {
			key := *client.History
			key.GPUType = historyGPU
			clients[i].History = &key
		}
	}
	return clients
}

// GoneError says that the config or server entry which an id names does not exist.
type GoneError struct{ message string }

func (e GoneError) Error() string { return e.message }

// Resolver reads a checkout's configs, each once. It is not for concurrent use.
type Resolver struct {
	root   string
	layout configs.Upstream
	files  map[string]parsedFile
}

type parsedFile struct {
	root *yaml.Node
	err  error
}

// NewResolver returns a Resolver for the checkout at root.
func NewResolver(root string, layout configs.Upstream) *Resolver {
	return &Resolver{root: root, layout: layout, files: map[string]parsedFile{}}
}

// Resolve works out the workload of id. Beside an error it returns what could
// be learned: Config, and SupportedGPUs if the file was read.
func (r *Resolver) Resolve(id string) (Workload, error) {
	parsed, err := ParseID(id)
	if err != nil {
		return Workload{}, err
	}
	known := Workload{Config: parsed.configPath(r.layout)}
	root, err := r.read(known.Config)
	if err != nil {
		return known, err
	}
	known.SupportedGPUs = textfile.Texts(root, "metadata", "supported_gpus")
	reader := &configReader{id: parsed, root: root, workload: known}
	if err := reader.read(); err != nil {
		return known, err
	}
	return reader.workload, nil
}

func (r *Resolver) read(config string) (*yaml.Node, error) {
	file, cached := r.files[config]
	if !cached {
		file.root, file.err = textfile.ReadYAML(filepath.Join(r.root, config))
		if errors.Is(file.err, fs.ErrNotExist) {
			file.err = GoneError{"its config " + config + " does not exist; check --repo, or delete the waiver if the case is gone"}
		}
		r.files[config] = file
	}
	return file.root, file.err
}
