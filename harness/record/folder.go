package record

import (
	"path"
	"strings"
)

// Names inside a run's folder. The workload may write anything else there.
const (
	StartFile = "start.json"
	RunFile   = "run.json"
	// ClosingPrefix starts the name of a run.json that a bystander wrote.
	ClosingPrefix = "closed-"
	// OutputLog takes the workload's stdout and stderr.
	OutputLog = "output.log"
	// NodesDir has a folder for each monitored host, holding NodeFile and samples.
	NodesDir = "nodes"
	NodeFile = "node.json"
	// LaunchDir holds what was prepared for the workload, such as its test list.
	LaunchDir = "launch"
	// TempPrefix starts the name of a file that is still being written.
	TempPrefix = ".tmp-"
)

// Bookkeeping reports whether a slash-separated path in a run's folder is
// unwaive's own, and so neither a log nor a sign of progress.
func Bookkeeping(relative string) bool {
	top, _, _ := strings.Cut(relative, "/")
	switch top {
	case StartFile, RunFile, NodesDir, LaunchDir:
		return true
	}
	return strings.HasPrefix(top, TempPrefix) || (strings.HasPrefix(top, ClosingPrefix) && path.Ext(top) == ".json")
}
