package conclude

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/unwaive/unwaive/harness/record"
)

// freshness tells a run's own results from a leftover that the workload linked,
// moved or copied into the folder with its old time.
type freshness struct {
	dir string
	// since comes from the file system, so that both times are on one clock.
	since time.Time
	stale []string
}

// otherHostSlack allows for file systems, such as Lustre, where each client
// stamps files from its own clock.
const otherHostSlack = 2 * time.Minute

func freshIn(start record.Start, anyAge bool) *freshness {
	fresh := &freshness{dir: start.Dir}
	info, err := os.Stat(filepath.Join(start.Dir, record.StartFile))
	if err != nil || anyAge {
		return fresh
	}
	fresh.since = info.ModTime()
	if start.Job != "" || start.Cluster != "" {
		fresh.since = fresh.since.Add(-otherHostSlack)
	}
	return fresh
}

func (f *freshness) check(file string) bool {
	info, err := os.Stat(filepath.Join(f.dir, file))
	if err != nil || !info.ModTime().Before(f.since) {
		return true
	}
	if !slices.Contains(f.stale, file) {
		f.stale = append(f.stale, file)
	}
	return false
}

func (f *freshness) warnings() []string {
	var warnings []string
	for _, file := range f.stale {
		warnings = append(warnings, file+" is older than the run, so its results were ignored")
	}
	return warnings
}
