package pullrequest

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTitles(t *testing.T) {
	for want, outline := range map[string]Outline{
		"[https://nvbugs/7][test] Unwaive a b":           {Bugs: []string{"7", "7"}, Summary: " Unwaive a\nb "},
		"[None][test] Two":                               {Bugs: []string{"7", "8"}, Summary: "Two"},
		"[None][test] One without a bug":                 {Bugs: []string{"7", ""}, Summary: "One without a bug"},
		"[None][test] " + strings.Repeat("é", 120) + "…": {Summary: strings.Repeat("é", 300)},
	} {
		outline.Type = "test"
		if request, err := New(outline); err != nil || request.Title != want || !utf8.ValidString(request.Title) {
			t.Errorf("got %q (%v), want %q", request.Title, err, want)
		}
	}
}

func TestCheckRefusesWhatUpstreamWould(t *testing.T) {
	for _, request := range []Request{
		{Title: "Unwaive"}, {Title: "[None][Test] x"}, {Title: "[nvbugs/1][test] x"}, {Title: "[None][test]  x"}, {Title: "[None][test] x "},
		{Title: "[None][test] x", Body: "a\n  * [ ] later"}, {Title: "[None][test] x", Body: strings.Repeat("x", MaxBody+1)},
	} {
		if request.Check() == nil {
			t.Errorf("%.80q passes", request)
		}
	}
}

func TestTheLowestRankIsCutFirstAndNoMoreThanNeeded(t *testing.T) {
	rows := func(letter string) []string { return slices.Repeat([]string{strings.Repeat(letter, 97)}, 400) }
	request, err := New(Outline{Type: "test", Summary: "x", Description: []Section{{Rows: rows("L")}, {Rows: rows("H"), Rank: 1}}})
	if err != nil || len(request.Body) <= MaxBody-100 || strings.Count(request.Body, "- HHH") != 400 || !strings.Contains(request.Body, "of 400 left out") {
		t.Errorf("%d bytes, %d rows of the higher rank, error %v", len(request.Body), strings.Count(request.Body, "- HHH"), err)
	}
}
