package jobscript

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/atomicfile"
	"github.com/unwaive/unwaive/harness/jobstore"
)

func TestDirectivesFollowTheProfile(t *testing.T) {
	site := Site{Batch: "/l/batches/b", Cluster: configs.Cluster{
		Launch: configs.LaunchTensorRTLLM, Partition: "gpu", Account: "team", QOS: "high", GRES: "gpu:gb300", Constraint: "a&b",
		Add: []string{"--mem=0", "--qos=low"}, Drop: []string{"--no-requeue"}, Closer: configs.Closer{Partition: "cpu"},
	}}
	size := jobstore.Size{Nodes: 9, GPUsPerNode: 4, Minutes: 135}
	check := func(directives []string, want string) {
		t.Helper()
		// The first five say where the job's files are.
		if got := strings.Join(directives[5:], " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	check(site.Job(1, size).Directives, "--nodes=9 --time=02:15:00 --account=team --partition=gpu --constraint=a&b --segment=9 --ntasks=36 --ntasks-per-node=4 --gres=gpu:gb300:4 --mem=0 --qos=low")
	check(site.Closer(time.Minute).Directives, "--nodes=1 --time=00:01:00 --account=team --partition=cpu --qos=high --ntasks=1")
	site.Cluster, site.MemoryLimit = configs.Cluster{GRES: configs.NoGRES}, 1<<30
	check(site.Job(1, size).Directives, "--nodes=9 --time=02:15:00 --no-requeue --ntasks=9 --ntasks-per-node=1 --mem=1216M")
}

func TestScriptStartsTheAgentOfItsNode(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's $(a) b")
	site := Site{Batch: jobstore.Folder(dir)}
	write := func(path, text string) string {
		if err := atomicfile.Write(path, []byte(text)); err != nil || os.Chmod(path, 0o755) != nil {
			t.Fatal(err)
		}
		return path
	}
	write(ChooserPath(site.Batch), Chooser(map[string]string{
		configs.AMD64: write(dir+"/x", "#!/bin/sh\necho amd64 \"$3\" $4"),
		configs.ARM64: write(dir+"/a", "#!/bin/sh\necho arm64 \"$3\" $4"),
	}))
	for machine, want := range map[string]string{"x86_64": "amd64 " + dir + " 7", "aarch64": "arm64 " + dir + " 7", "ppc64le": "no agent for ppc64le"} {
		write(dir+"/uname", "#!/bin/sh\necho "+machine)
		job := exec.Command("/bin/sh", "-c", site.Job(7, jobstore.Size{}).Body)
		job.Env = []string{"PATH=" + dir}
		if output, _ := job.CombinedOutput(); !strings.Contains(string(output), want) {
			t.Errorf("on %s: got %q, want %q", machine, output, want)
		}
	}
}
