package postmerge

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testid"
)

// perfOutput matches the folder that upstream's harness gives a benchmark.
var perfOutput = regexp.MustCompile(`^(?:aggr|disagg)(?:_upload)?-`)

// outputName is the name of a benchmark's folder, less _upload.
func outputName(id string) string {
	_, parameters, _ := strings.Cut(testid.WithoutUpload(id), "[")
	return strings.TrimSuffix(parameters, "]")
}

// assignLogs finds each benchmark's logs under roots. A log that could be
// another case's is never lent: its result block would make a false pass.
func assignLogs(entries []*entry, roots []string) {
	byName := map[string][]*entry{}
	all, benchmarks := map[record.Case]bool{}, map[record.Case]bool{}
	for _, e := range entries {
		if e.test.Status == record.TestSkipped {
			continue
		}
		if all[e.Case] = true; e.plan != nil {
			benchmarks[e.Case] = true
			byName[outputName(e.ID)] = append(byName[outputName(e.ID)], e)
		}
	}
	if len(benchmarks) == 0 && len(all) != 1 {
		return
	}
	outputs := findOutputs(roots, func(name string) bool { return byName[name] != nil || perfOutput.MatchString(name) })
	for _, output := range outputs {
		for _, e := range nearest(byName[output.name], output.path) {
			e.logs = append(e.logs, output.path)
		}
	}
	if len(outputs) > 0 || len(benchmarks) > 1 {
		return
	}
	// Logs that name no case can only be those of the one test, or the one benchmark.
	for _, e := range entries {
		if all[e.Case] && (len(all) == 1 || e.plan != nil) {
			e.logs, e.sharedLogs = roots, len(all) > 1
		}
	}
}

// output is a folder or a log that is named after a benchmark.
type output struct{ name, path string }

func findOutputs(roots []string, wanted func(name string) bool) []output {
	var outputs []output
	for _, root := range roots {
		root, _ = filepath.Abs(root)
		// What cannot be listed leaves its case unaccounted.
		_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, item fs.DirEntry, err error) error {
			if err != nil || (!item.IsDir() && !item.Type().IsRegular()) {
				return nil //nolint:nilerr // see above
			}
			name := filepath.Base(path)
			if !item.IsDir() {
				name = strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".log")
			}
			name = outputName("[" + name + "]")
			found := wanted(name) && !results.has(name)
			if found {
				outputs = append(outputs, output{name, filepath.Clean(path)})
			}
			if item.IsDir() && (found || (hidden(item) && filepath.Clean(path) != root)) {
				return fs.SkipDir
			}
			return nil
		})
	}
	return outputs
}

// nearest returns the entries whose files lie closest to path, since several
// stages may run one benchmark. When that leaves two platforms, it returns none.
func nearest(entries []*entry, path string) []*entry {
	var found []*entry
	most := -1
	for _, e := range entries {
		switch shared := sharedDepth(e.from.path, path); {
		case shared > most:
			found, most = []*entry{e}, shared
		case shared == most:
			found = append(found, e)
		}
	}
	if slices.ContainsFunc(found, func(e *entry) bool { return e.Platform != found[0].Platform }) {
		folders := strings.Split(path, string(filepath.Separator))
		return slices.DeleteFunc(found, func(e *entry) bool { return !slices.Contains(folders, e.stage) })
	}
	return found
}

func sharedDepth(a, b string) int {
	first, second := strings.Split(a, string(filepath.Separator)), strings.Split(b, string(filepath.Separator))
	depth := 0
	for depth < min(len(first), len(second)) && first[depth] == second[depth] {
		depth++
	}
	return depth
}
