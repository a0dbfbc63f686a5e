// Package starter writes a first, commented unwaive.yaml.
package starter

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the template
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/atomicfile"
)

//go:embed unwaive.yaml.tmpl
var fileTemplate string

// discoveries each return a top-level section of YAML with what they could
// learn from this host, or "". They follow the template's text.
var discoveries = []func(context.Context) string{discoverClusters}

// Options say where the file goes and what it points to.
type Options struct {
	File string
	// Repo and Ledger start at the working directory. Empty, they take their defaults.
	Repo, Ledger string
	// Force lets the file replace one that exists.
	Force bool
}

// Write writes the file.
func Write(ctx context.Context, options Options) error {
	text, err := render(options)
	if err != nil {
		return err
	}
	for _, discover := range discoveries {
		if section := discover(ctx); section != "" {
			text = append(text, "\n"+section...)
		}
	}
	if options.Force {
		return atomicfile.Write(options.File, text)
	}
	err = atomicfile.Create(options.File, text)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; edit it, or give --force to replace it", options.File)
	}
	return err
}

func render(options Options) ([]byte, error) {
	parsed, err := template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(fileTemplate)
	if err != nil {
		return nil, err
	}
	defaults := configs.Default()
	values := struct {
		Repo, Ledger, ModelsRoot string
		Defaults                 configs.Config
	}{
		Repo:     asSetting(options.File, cmp.Or(options.Repo, string(defaults.Repo))),
		Ledger:   asSetting(options.File, cmp.Or(options.Ledger, string(defaults.Ledger))),
		Defaults: defaults,
	}
	// Braces would be taken for a placeholder, and the variable is inherited anyway.
	if root := os.Getenv("LLM_MODELS_ROOT"); !strings.Contains(root, "{") {
		values.ModelsRoot = root
	}
	var text bytes.Buffer
	err = parsed.Execute(&text, values)
	return text.Bytes(), err
}

// asSetting respells a path from the working directory, so that it means the
// same in file. One inside the file's folder moves with it.
func asSetting(file, path string) string {
	absolute, pathErr := filepath.Abs(path)
	folder, folderErr := filepath.Abs(filepath.Dir(file))
	if pathErr != nil || folderErr != nil {
		return path
	}
	if relative, err := filepath.Rel(folder, absolute); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return absolute
}
