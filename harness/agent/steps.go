package agent

import (
	"cmp"
	"os"
	"slices"

	"github.com/unwaive/unwaive/harness/hostmem"
	"github.com/unwaive/unwaive/harness/proctree"
	"github.com/unwaive/unwaive/harness/record"
)

// steps is the part of a Slurm job that srun has Slurm start, and that is
// therefore no descendant of the supervisor.
type steps struct {
	node    string
	tree    *proctree.Tree
	samples *SampleFollower
}

func followSteps(runDir, node string) *steps {
	job := os.Getenv(slurmJobVariable)
	return &steps{node: node, samples: followSamples(runDir), tree: proctree.Find(func(pid int) bool {
		env := proctree.EnvironmentOf(pid)
		return env.Get("SLURM_STEP_ID") != "" && env.Get(slurmJobVariable) == job && env.Get(slurmNodeVariable) == node && !isMonitor(pid)
	})}
}

// addTo joins the steps' processes on this node to the supervisor's own.
func (s *steps) addTo(moment *hostmem.Moment, fully bool) {
	usage := read(s.tree, fully)
	moment.Processes = slices.Concat(moment.Processes, usage.Processes)
	slices.SortFunc(moment.Processes, func(a, b proctree.Process) int { return cmp.Compare(a.PID, b.PID) })
	// A batch submitted from inside a step passes that step's variables on to the supervisor's own.
	moment.Processes = slices.CompactFunc(moment.Processes, func(a, b proctree.Process) bool { return a.PID == b.PID })
	moment.CPU, moment.IO = moment.CPU+usage.CPU, moment.IO+usage.IO
	moment.Outside = outsideBoth{moment.Outside, s.tree}
}

type outsideBoth struct {
	hostmem.Outside
	steps *proctree.Tree
}

func (o outsideBoth) Stranger(pid int) bool { return o.Outside.Stranger(pid) && o.steps.Stranger(pid) }

func (s *steps) otherNodes(visit func(node string, sample record.Sample)) {
	s.samples.Poll(func(node string, sample record.Sample) {
		if node != s.node {
			visit(node, sample)
		}
	})
}
