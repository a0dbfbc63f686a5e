package ledger

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

// maxReaders bounds both memory and the load on a shared file system.
const maxReaders = 8

// inParallel calls work for each number below count, and returns the error of the lowest.
func inParallel(count int, work func(i int) error) error {
	failures := make([]error, count)
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0), maxReaders) {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				failures[i] = work(i)
			}
		})
	}
	group.Wait()
	return cmp.Or(failures...)
}
