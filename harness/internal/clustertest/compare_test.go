package clustertest

import (
	"os"
	"testing"

	"github.com/unwaive/unwaive/harness/interleave"
	"github.com/unwaive/unwaive/harness/testenv"
)

func TestCompareBuildsEachCommitOnceAndRecordsTheFix(t *testing.T) {
	l := newLab(t)
	l.tensorRTLLM("env: {BUILDS: "+l.path("builds")+"}", perfCase{name: "glm", conduct: "misconfigured"})
	path, mended := perfCase{name: "glm"}.config()
	l.write("checkout/tests/scripts/perf-sanity/"+path, mended)
	fix := l.commit()
	got := document[interleave.Outcome](l, "compare", "glm", "--slurm", "-n", "3", "--control", "HEAD~1", "--candidate", "HEAD")
	if got.Fix == nil {
		t.Fatalf("got %+v", got)
	}
	l.equal("the fix", got.Fix.Commit, fix)
	l.contains(got.Signature, "max_num_tokens")
	l.equal("throughput", got.Candidate.Throughput[0].Mean, 1000)
	l.equal("builds", l.shell("wc -l <builds"), 2)
	result := l.verdicts()[0]
	l.equal("runs in the verdict, and beside it", []int{len(result.Runs), len(result.History)}, []int{0, 6})
}

func TestCompareGoesOnAfterAnInterruption(t *testing.T) {
	l := newLab(t)
	l.configure("platforms: [cpu]", "policy: {min_runs: 3}")
	l.write("test.sh", `echo $SIDE$UNWAIVE_ATTEMPT >>turns; echo "token $HF_TOKEN"
until [ -e go ]; do sleep 0.2; done
[ $SIDE = new ] || { echo "RuntimeError: the pool is full"; exit 1; }`)
	sides := []string{"--cluster", "lab", "--case", "pool", "--control-env", "SIDE=old", "--control-env", "HF_TOKEN=s3cr3t-of-a-side", "--candidate-env", "SIDE=new", "--", "sh", "test.sh"}
	first := l.command(testenv.Binary(l), append([]string{"compare"}, sides...)...)
	l.must(first.Start())
	l.awaitFile("turns")
	l.must(first.Process.Signal(os.Interrupt))
	l.equal("the first call", first.Wait(), "exit status 2")
	l.write("go", "")
	got := document[interleave.Outcome](l, "compare", sides...)
	l.equal("answer", got.Answer, "fixed")
	l.equal("turns", l.read("turns"), "old1\nnew1\nnew2\nold2\nold3\nnew3\n")
	l.equal("files with the secret", l.shell("grep -rl s3cr3t .unwaive .unwaive-work; true"), "")
}

func TestCompareTakesAnImageAndAWheelForEachSide(t *testing.T) {
	l := newLab(t)
	l.tensorRTLLM("", perfCase{name: "glm"})
	l.write("newer.sqsh", "")
	wheel := l.glob(wheelPattern)[0]
	got := document[interleave.Outcome](l, "compare", "glm", "--slurm", "-n", "1", "--candidate-image", l.path("newer.sqsh"), "--control-wheel", wheel, "--candidate-wheel", wheel)
	l.equal("answer", got.Answer, "not-reproduced")
	var images []string
	for _, run := range l.verdicts()[0].History {
		images = append(images, run.Image)
	}
	l.equal("images", images, []string{l.path("image.sqsh"), l.path("newer.sqsh")})
}
