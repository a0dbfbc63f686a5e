package clustertest

import (
	"fmt"
	"testing"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/nvml/nvmltest"
)

func TestEveryNodesGPUsAreSeen(t *testing.T) {
	l := newLab(t)
	library := nvmltest.New(t, "gpus 4", "driver 580.1", "name * NVIDIA GB300")
	// A test's temporary folder is closed to other users.
	l.admin(fmt.Sprintf("chmod -R a+rX %[1]q/..", library.Dir))
	l.env = []string{"LD_LIBRARY_PATH=" + library.Dir, nvmltest.ScriptVariable + "=" + library.Script()}
	l.configure("", "policy: {max_replacements: 0}")
	right, wrong := l.submit(sh("1", "true", "--platform", "GB300", "--nodes", "2")...), l.submit(sh("1", "touch ran", "--platform", "H100")...)
	l.walkAway(right)
	l.walkAway(wrong)

	result := l.verdicts("--platform", "GB300")[0]
	l.outcomes(result, record.Pass)
	nodes := result.Runs[0].Nodes
	l.equal("driver and GPUs", []any{result.Driver, len(nodes[0].GPU.GPUs), len(nodes[1].GPU.GPUs)}, []any{"580.1", 4, 4})
	result = l.verdicts("--platform", "H100")[0]
	l.outcomes(result, record.Infra)
	l.contains(result.Runs[0].Signature, "not launched", "GB300")
	l.equal("launched on the wrong GPUs", l.exists("ran"), false)
}
