package proposal

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/unwaive/unwaive/harness/lists"
	"github.com/unwaive/unwaive/harness/pullrequest"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv/scene"
	"github.com/unwaive/unwaive/harness/verdict"
)

func TestUsersTextStaysTextInTheBody(t *testing.T) {
	const id, hostile = "test_x.py::test_a[a|b-<script>-`x`-@name]", "=1|<script> `x` @name\n- [ ] todo\u2028- [ ] too"
	s := scene.New(t, "-- @/waives.txt --\nfull:H100/"+id+" SKIP (https://nvbugs/1)\nfull:B200/"+id+" SKIP (https://nvbugs/1)\n")
	s.Record(id, "H100", 5, func(run *record.Run) { run.Image, run.Job, run.Unverified = hostile, hostile, []string{hostile} })
	s.Record(id, "B200", 1, scene.Failing(hostile))
	if _, err := s.Ledger.AddFix(record.Fix{Bug: "1", Note: hostile}); err != nil {
		t.Fatal(err)
	}
	body := apply(t, s, Options{AllowUnverified: true}).Request.Body
	wantText(t, body, "`` test_x.py::test_a[a\\|b-<script>-`x`-@name] ``")
	prose := regexp.MustCompile("`` .*? ``").ReplaceAllString(body, "")
	for _, live := range []string{"<script", "@name", " `x`", "[ ]", "\u2028"} {
		if strings.Contains(prose, live) {
			t.Errorf("%q is live in:\n%s", live, body)
		}
	}
	columns := 0
	for line := range strings.Lines(body) {
		bars := strings.Count(line, "|") - strings.Count(line, `\|`)
		if columns > 0 && bars > 0 && bars != columns {
			t.Errorf("this row has %d bars, and its table %d: %s", bars, columns, line)
		}
		columns = bars
	}
}

func TestAHugeBodyFitsAndKeepsItsOverrides(t *testing.T) {
	draft, err := lists.Open(scene.New(t, scene.Fleet).Config)
	if err != nil {
		t.Fatal(err)
	}
	p := &Proposal{Draft: draft, Overrides: []string{"--allow-unverified: dirty"}}
	for i := range 2000 {
		c := record.Case{ID: fmt.Sprintf("test_x.py::test_%s[%d]", strings.Repeat("é", 40), i), Platform: "H100"}
		p.Unwaived = append(p.Unwaived, Unwaived{Case: c, Waivers: []record.Waiver{{Bug: fmt.Sprint(i)}}, Result: &verdict.Result{Case: c}})
		p.Kept = append(p.Kept, Kept{Case: c, Notable: true})
	}
	request, err := pullrequest.New(p.outline([]string{"H100-PyTorch-1"}, nil))
	if err != nil || len(request.Body) < pullrequest.MaxBody*9/10 {
		t.Fatalf("%d bytes, error %v", len(request.Body), err)
	}
	wantText(t, request.Body, "allow-unverified: dirty", "of 2000 left out", `/bot run --stage-list "H100-PyTorch-1"`, "## PR Checklist", "[0]`")
}
