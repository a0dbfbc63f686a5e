package clustertest

import (
	"fmt"
	"testing"

	"github.com/unwaive/unwaive/harness/testenv"
)

func TestRunsReachTheStoreWithNobodyLoggedIn(t *testing.T) {
	l := newLab(t)
	server := testenv.SharedOpenSearch(t)
	l.configure("", fmt.Sprintf("store: {index: %s}\n", server.IndexName(t)))
	l.walkAway(l.submit(sh("2", "true", "--store", server.URL)...))
	l.await("two passes in the store", func() bool {
		_, _, status := l.try("report", "--ledger", "laptop", "--store", server.URL, "--min-runs", "2")
		return status == 0
	})
}
