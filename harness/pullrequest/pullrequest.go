// Package pullrequest lays out a pull request so that it passes upstream's
// checks and fits GitHub's limits.
package pullrequest

import (
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/unwaive/unwaive/harness/markdown"
	"github.com/unwaive/unwaive/harness/terminal"
)

// GitHub's limits are in characters. Counting bytes stays within them.
const (
	MaxBody  = 65536
	maxTitle = 256
)

// Request is ready for gh pr create.
type Request struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	// BotRun is the comment that runs just the stages concerned; empty when none is known.
	BotRun string `json:"bot_run"`
}

// Section is a part of the body, all of it Markdown: make users' text safe with
// package markdown. One with neither Text nor Rows is left out.
type Section struct {
	Heading string
	// Text is never cut, so it must not grow with the number of cases.
	Text string
	// Rows are those of a table if there is a Header, and else of a list.
	Header []string
	Rows   []string
	// Rank says what is cut first when the body is too long: the rows of the lowest.
	Rank int
}

// Outline is what a pull request has to say.
type Outline struct {
	// Bugs are bare numbers. When there is just one, it is the title's ticket.
	Bugs []string
	// Type is such as "test"; Summary is plain text.
	Type, Summary         string
	Description, Coverage []Section
	// Stages are the full names of the shards to run.
	Stages []string
	// Checklist has plain statements that are true of the change.
	Checklist []string
}

// New lays out the pull request. An error is a fault of the outline's author.
func New(outline Outline) (Request, error) {
	request := Request{Title: title(outline), BotRun: botRun(outline.Stages)}
	checklist := ""
	for _, item := range outline.Checklist {
		checklist += "- " + markdown.Text(item) + "\n"
	}
	checklist += "\n- [x] Please check this after reviewing the above items as appropriate for this PR."
	request.Body = fit([]part{
		{"Description", outline.Description},
		{"Test Coverage", append(slices.Clone(outline.Coverage), botSection(request.BotRun, outline.Stages))},
		{"PR Checklist", []Section{{Text: strings.TrimSpace(checklist)}}},
	})
	return request, request.Check()
}

// BugURL is how upstream names a bug.
func BugURL(bug string) string { return "https://nvbugs/" + bug }

func title(outline Outline) string {
	ticket := "None"
	if bugs := slices.Compact(slices.Sorted(slices.Values(outline.Bugs))); len(bugs) == 1 && bugs[0] != "" {
		ticket = BugURL(bugs[0])
	}
	text := fmt.Sprintf("[%s][%s] %s", ticket, outline.Type, strings.Join(strings.Fields(terminal.Plain(outline.Summary)), " "))
	if len(text) > maxTitle {
		text = strings.ToValidUTF8(text[:maxTitle-len("…")], "") + "…"
	}
	return text
}

// botRun names every shard, since durations decide which one gets a test, and
// uses no wildcard, which would take other stages too.
func botRun(stages []string) string {
	if len(stages) == 0 {
		return ""
	}
	return `/bot run --stage-list "` + strings.Join(stages, ",") + `"`
}

func botSection(command string, stages []string) Section {
	switch {
	case command == "":
		return Section{Heading: "CI", Text: "No stage is known to run these cases, so there is no `/bot run` line."}
	case len(command) > MaxBody/2:
		return Section{Heading: "CI", Text: fmt.Sprintf("The `/bot run` line for these %d stages is too long to show here; the command that wrote this printed it.", len(stages))}
	}
	text := "This comment runs just the stages that hold these cases. It does not update the required check, which takes a plain `/bot run`."
	if strings.Contains(command, "_GPUs") {
		text += " Multi-GPU stages need the label `ci: full pre-merge approved`."
	}
	return Section{Heading: "CI", Text: text + "\n\n" + markdown.Block(command)}
}

// part is one of the headings of upstream's template.
type part struct {
	heading  string
	sections []Section
}

// fit shortens the sections of each rank in turn, no more than it must.
func fit(parts []part) string {
	limits := map[int]int{}
	var ranks []int
	most := 0
	for _, part := range parts {
		for _, section := range part.sections {
			ranks, most = append(ranks, section.Rank), max(most, len(section.Rows))
		}
	}
	slices.Sort(ranks)
	for _, rank := range slices.Compact(ranks) {
		if len(render(parts, limits)) <= MaxBody {
			break
		}
		limits[rank] = max(0, sort.Search(most+1, func(rows int) bool {
			limits[rank] = rows
			return len(render(parts, limits)) > MaxBody
		})-1)
	}
	return render(parts, limits)
}

func render(parts []part, limits map[int]int) string {
	var blocks []string
	for _, part := range parts {
		blocks = append(blocks, "## "+part.heading)
		for _, section := range part.sections {
			rows := section.Rows
			if limit, limited := limits[section.Rank]; limited {
				rows = rows[:min(limit, len(rows))]
			}
			blocks = append(blocks, section.blocks(rows)...)
		}
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

func (s Section) blocks(rows []string) []string {
	var blocks []string
	if s.Heading != "" && (s.Text != "" || len(s.Rows) > 0) {
		blocks = append(blocks, "### "+s.Heading)
	}
	if s.Text != "" {
		blocks = append(blocks, s.Text)
	}
	if len(rows) > 0 && s.Header != nil {
		blocks = append(blocks, markdown.Header(s.Header...)+"\n"+strings.Join(rows, "\n"))
	} else if len(rows) > 0 {
		blocks = append(blocks, "- "+strings.Join(rows, "\n- "))
	}
	if cut := len(s.Rows) - len(rows); cut > 0 {
		blocks = append(blocks, fmt.Sprintf("*%d of %d left out to fit GitHub's limit.*", cut, len(s.Rows)))
	}
	return blocks
}

var (
	validTitle = regexp.MustCompile(`^\[(None|[A-Z0-9]+-\d+|#\d+|https://nvbugs/\d+)\]\[[a-z0-9]+\] \S(.*\S)?$`)
	openTask   = regexp.MustCompile(`(?m)^\s*[-*]\s+\[ \].*`)
)

// Check says why upstream's checks or GitHub would refuse the request.
func (r Request) Check() error {
	switch {
	case !validTitle.MatchString(r.Title):
		return fmt.Errorf("the title %q is not [ticket][type] Summary", r.Title)
	case len(r.Body) > MaxBody:
		return fmt.Errorf("the pull request's body has %d bytes, and GitHub takes %d; select fewer cases", len(r.Body), MaxBody)
	case openTask.MatchString(r.Body):
		return fmt.Errorf("the pull request's body has an unticked box: %q", openTask.FindString(r.Body))
	}
	return nil
}
