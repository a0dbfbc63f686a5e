package placement

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unwaive/unwaive/harness/record"
)

func ran(id string, outcome record.Outcome, nodes string) Run {
	return Of(&record.Run{Start: record.Start{Case: record.Case{ID: id}}, Finding: record.Finding{Outcome: outcome}}, strings.Fields(nodes))
}

func TestExcludeLeavesEnoughNodes(t *testing.T) {
	runs := []Run{ran("a", record.Pass, "n1"), ran("b", record.Infra, "n4"), ran("a", record.Pass, "n2"), ran("b", record.Pass, "n3"), ran("a", record.Pass, "down")}
	for needed, want := range map[int]string{1: "n1 n2 n4", 2: "n2 n4", 3: "n4", 4: "", 5: ""} {
		if got := strings.Join(Exclude(record.Case{ID: "a"}, needed, strings.Fields("n1 n2 n3 n4"), runs), " "); got != want {
			t.Errorf("for %d nodes: got %q, want %q", needed, got, want)
		}
	}
}

func TestOnlyTheNodeAtFaultIsACulprit(t *testing.T) {
	nodes := []string{"n1", "n2"}
	for _, run := range []record.Run{
		{Finding: record.Finding{Outcome: record.HostOOM}, OOM: &record.OOM{Fault: record.HostFault, Node: "n2"}},
		{Finding: record.Finding{Outcome: record.Infra}, Nodes: []record.Node{{Name: "n1"}, {Name: "n2", GPU: record.GPUReport{Faults: []record.GPUEvent{{Xid: 79}}}}}},
	} {
		if diff := cmp.Diff([]string{"n2"}, Of(&run, nodes).Culprits); diff != "" {
			t.Error(diff)
		}
	}
}

func TestSuspects(t *testing.T) {
	got := Suspects([]Run{
		ran("a", record.Crash, "bad n1"), ran("a", record.Pass, "n1 n2"),
		ran("b", record.Hang, "bad"), ran("b", record.Pass, "n2"),
		// A case that fails everywhere, and a single flake, accuse nobody.
		ran("broken", record.Crash, "n3"), ran("broken", record.Crash, "n3"),
		ran("flaky", record.Crash, "n4"), ran("flaky", record.Pass, "n2"),
	})
	if diff := cmp.Diff([]Suspect{{Node: "bad", Failures: 2, Cases: []string{"a", "b"}}}, got); diff != "" {
		t.Error(diff)
	}
}
