// Package demo sets up the demo's repository, and lets the binary play its workload.
package demo

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/atomicfile"
	"github.com/unwaive/unwaive/harness/internal/standin"
)

// WorkloadCommand is the subcommand that has to call Play.
const WorkloadCommand = standin.Subcommand

// Play acts as the stand-in harness, server or client that args name.
func Play(args []string) error { return standin.Play(args) }

// Paths are what the demo's unwaive.yaml points to.
type Paths struct {
	// Binary is unwaive itself.
	Binary string
	Ledger string
}

// Unpack writes the demo's repository into dir, with a history that ends shortly before now.
func Unpack(dir string, paths Paths, now time.Time) error {
	repository, err := configs.DemoRepository()
	if err != nil {
		return err
	}
	return fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(repository, name)
		name, isTemplate := strings.CutSuffix(name, ".tmpl")
		if err == nil && isTemplate {
			text, err = render(string(text), paths, now)
		}
		if err != nil {
			return err
		}
		return atomicfile.Write(filepath.Join(dir, name), text)
	})
}

func render(text string, paths Paths, now time.Time) ([]byte, error) {
	parsed, err := template.New("").Funcs(template.FuncMap{
		"quote":   strconv.Quote,
		"list":    func(numbers ...int) []int { return numbers },
		"daysAgo": func(days int) int64 { return now.AddDate(0, 0, -days).UnixMilli() },
	}).Parse(text)
	if err != nil {
		return nil, err
	}
	var rendered bytes.Buffer
	err = parsed.Execute(&rendered, paths)
	return rendered.Bytes(), err
}
