package proposal

import (
	"strings"
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv/scene"
)

func onUnknownCommit(run *record.Run) { run.Commit = strings.Repeat("ab", 20) }

func TestRerunsOnAnotherPlatformAreNamed(t *testing.T) {
	s := scene.New(t, scene.Fleet)
	s.Record(scene.Inner, "cpu", 5)
	p := apply(t, s, Options{})
	wantUnwaived(t, p)
	wantKept(t, p, scene.Inner, "H100", "not been rerun on H100", "runs on cpu")
	for _, kept := range p.Kept {
		if kept.Notable != (kept.ID == scene.Inner) {
			t.Errorf("%s on %s: notable is %v", kept.ID, kept.Platform, kept.Notable)
		}
	}
}

func TestBothOverridesAreNamedAtOnce(t *testing.T) {
	s := scene.New(t, scene.Fleet)
	s.Record(scene.Lone, "B200", 5, func(run *record.Run) { run.Unverified = []string{"it ran a command"} })
	wantKept(t, apply(t, s, Options{}), scene.Lone, "B200", "--allow-unverified", "--allow-unchecked 101")
}

func TestACIFailureInTheSecondOfTheFirstPassHolds(t *testing.T) {
	s := scene.New(t, scene.Fleet)
	s.Now = s.Now.Truncate(time.Second).Add(time.Second / 2)
	first := s.Record(scene.Small, "H100", 5)[0].Started
	s.Record(scene.Small, "H100", 1, inCI, onUnknownCommit, scene.Failing("boom"), func(run *record.Run) { run.Started = first.Truncate(time.Second) })
	wantKept(t, apply(t, s, Options{}), scene.Small, "H100", "failed in CI since")
}

func TestAnEarlierCIFailureThatMayBeOfNewerCodeIsNoted(t *testing.T) {
	for age, noted := range map[time.Duration]bool{0: true, 1000 * day: false} {
		s := scene.New(t, scene.Fleet)
		s.Now = time.Now()
		s.Record(scene.Small, "H100", 1, inCI, onUnknownCommit, scene.Failing("boom"), func(run *record.Run) { run.Started = run.Started.Add(-age) })
		s.Record(scene.Small, "H100", 5)
		p := apply(t, s, Options{})
		wantUnwaived(t, p, scene.Small+" H100 moved to post-merge")
		if strings.Contains(p.Request.Body, "may be newer than the tested commit") != noted {
			t.Errorf("a failure %s before the passes: notes are %q", age, p.Notes)
		}
	}
}
