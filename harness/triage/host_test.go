package triage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

func TestAMemoryShortageIsNoBreakInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newPipeline()
		scattered := strings.Repeat("M", rapid.IntRange(1, 15).Draw(t, "scattered")) + passes(rapid.IntRange(10, 60).Draw(t, "passes"))
		builds := string(rapid.Permutation([]byte(scattered)).Draw(t, "order")) + "." + strings.Repeat("M", rapid.IntRange(0, 5).Draw(t, "in a row"))
		nodes := rapid.SliceOfN(rapid.IntRange(0, rapid.IntRange(0, 40).Draw(t, "pool")), len(builds), len(builds)).Draw(t, "nodes")
		p.node = func(build int) string { return fmt.Sprint("n", nodes[build]) }
		p.gap = time.Duration(rapid.IntRange(1, 100).Draw(t, "minutes")) * time.Minute
		cases := rapid.IntRange(2, 9).Draw(t, "cases")
		p.addMany(cases, builds)
		p.add("bystander", passes(len(builds)))
		if got, want := kinds(p.judge()), fmt.Sprint("host-condition:", cases); got != want {
			t.Fatalf("%s is %s, want %s", builds, got, want)
		}
	})
}

func TestHostConditionsAndTheirNearMisses(t *testing.T) {
	const shortage = "..M...M....MM...M.....M..M....M......M...M.....MMM"
	oneNode := func(build int) string { return map[bool]string{true: "bad", false: fmt.Sprint("n", build)}[build >= 5] }
	for _, tc := range []struct {
		name, want string
		fill       func(p *pipeline)
	}{
		{"a commit makes every node run out", "broken:7", func(p *pipeline) { p.addMany(7, passes(37)+"MMMM") }},
		{"the same on a single node", "broken:7", func(p *pipeline) {
			p.node = func(int) string { return "only" }
			p.addMany(7, passes(37)+"MMMM")
		}},
		{"the same with no node recorded", "broken:7", func(p *pipeline) {
			p.node = func(int) string { return "" }
			p.addMany(7, passes(37)+"MMMM")
		}},
		{"a shortage turns into a break", "broken:7", func(p *pipeline) { p.addMany(7, shortage+"MMMMMMM") }},
		{"one case always runs out amid a shortage", "broken:1 host-condition:7", func(p *pipeline) {
			p.addMany(7, shortage)
			p.add("greedy", strings.Repeat("M", 50))
		}},
		{"a case that only the last three builds struck", "host-condition:8", func(p *pipeline) {
			p.addMany(7, shortage)
			p.add("latecomer", passes(47)+"MMM")
		}},
		{"another error comes with the shortage", "host-condition:7 host-condition:1", func(p *pipeline) {
			p.addMany(7, shortage)
			p.add("context", passes(47)+"CCC")
		}},
		{"a real break amid a shortage", "broken:1 host-condition:7", func(p *pipeline) {
			p.addMany(7, shortage)
			p.add("other", passes(46)+"FFFF")
		}},
		{"each build strikes another case", "host-condition:3", func(p *pipeline) {
			p.add("a", ".M.......")
			p.add("b", "....M....")
			p.add("c", ".......M.")
		}},
		{"two variants of one large test", "flaky:2", func(p *pipeline) {
			p.add("a[1]", ".M..M...M.")
			p.add("a[2]", ".M..M...M.")
		}},
		{"the failing commit passed before", "host-condition:7", func(p *pipeline) {
			p.commit = func(int) string { return "same" }
			p.addMany(7, passes(10)+"MMM")
		}},
		{"one node takes three in a row", "host-condition:1", func(p *pipeline) {
			p.node = oneNode
			p.add("a", ".....MMM")
		}},
		{"an assertion on one node is still a break", "broken:1", func(p *pipeline) {
			p.node = oneNode
			p.add("a", ".....FFF")
		}},
		{"two nodes of eight keep failing one case", "host-condition:1", func(p *pipeline) {
			p.node = func(build int) string { return fmt.Sprint("n", build%8) }
			p.add("a", strings.Repeat("..M..M..", 4))
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := newPipeline()
			tc.fill(p)
			if result := p.judge(); kinds(result) != tc.want {
				t.Errorf("got %q, want %q\n%+v", kinds(result), tc.want, result)
			}
		})
	}
}

// The rates that this logs are those of docs/triage.md.
func TestNeedlessWaiversWhenAskedAfterEveryBuild(t *testing.T) {
	const shortages = 400
	random, builds := rand.New(rand.NewPCG(1, 2)), []byte(strings.Repeat("M", 13)+passes(37))
	plain, ours := 0, 0
	for range shortages {
		random.Shuffle(len(builds), func(i, j int) { builds[i], builds[j] = builds[j], builds[i] })
		nodes := make([]int, len(builds))
		for i := range nodes {
			nodes[i] = random.IntN(16)
		}
		var waived []bool
		for end := range len(builds) + 1 {
			if sofar := string(builds[:end]); strings.HasSuffix(sofar, "MMM") {
				p := newPipeline()
				p.node = func(build int) string { return fmt.Sprint("n", nodes[build]) }
				p.addMany(7, sofar)
				waived = append(waived, len(p.judge().Broken()) > 0)
			}
		}
		plain += min(1, len(waived))
		if slices.Contains(waived, true) {
			ours++
		}
	}
	t.Logf("of %d shortages, three in a row would waive in %d and triage in %d", shortages, plain, ours)
	if ours*4 > plain {
		t.Error("triage should spare at least three in four of those waivers")
	}
}
