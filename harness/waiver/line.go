package waiver

import (
	"fmt"
	"regexp"
	"strings"
)

const scopePrefix = "full:"

// markers are in the order in which upstream looks for them.
var markers = []string{"XFAIL", "SKIP", "UNSTABLE", "TIMEOUT"}

var (
	// strayMarker finds what the test-db allows after an id and a waiver does not.
	strayMarker = regexp.MustCompile(`[ ,](TIMEOUT ?\(\d+\)|ISOLATION\b)`)
	// missedMarker finds a marker in the wrong case, or after a tab.
	missedMarker = regexp.MustCompile(`(?i)[\s\x{a0}](SKIP|XFAIL|UNSTABLE)\s*(\(|$)`)
)

// parseLine returns false for a line that holds at most a comment.
func parseLine(line string) (Waiver, bool) {
	text, comment, _ := strings.Cut(line, "#")
	if text = strings.TrimSpace(text); text == "" {
		return Waiver{}, false
	}
	waiver := Waiver{Comment: strings.TrimSpace(comment)}
	if len(text) > maxLineBytes {
		waiver.Test = strings.ToValidUTF8(text[:80], "") + "…"
		waiver.Problem = fmt.Sprintf("the line is longer than the limit of %d KiB; check that this is a waives file", maxLineBytes>>10)
		return waiver, true
	}
	waiver.Test = text
	for _, marker := range markers {
		if test, tail, found := strings.Cut(text, " "+marker); found {
			waiver.Test, waiver.Marker = strings.TrimSpace(test), marker
			waiver.Reason, waiver.Warning = parseReason(strings.TrimSpace(tail))
			waiver.Bug = BugNumber(waiver.Reason)
			break
		}
	}
	if scoped, ok := strings.CutPrefix(waiver.Test, scopePrefix); ok {
		if scope, test, found := strings.Cut(scoped, "/"); found && scope != "" {
			waiver.Scope, waiver.Test = scope, test
		}
	}
	waiver.Problem = whyInert(waiver, text)
	return waiver, true
}

func parseReason(tail string) (reason, warning string) {
	if tail == "" {
		return "", ""
	}
	inside, opened := strings.CutPrefix(tail, "(")
	reason, _, closed := strings.Cut(inside, ")")
	if !opened || !closed || reason == "" {
		warning = "CI stops at a reason that is empty or not in parentheses; write SKIP (reason), with no # in it"
	}
	return reason, warning
}

func whyInert(waiver Waiver, text string) string {
	switch {
	case strings.HasPrefix(text, "%") || strings.Contains(text, "${"):
		return "the line is a Mako template, which unwaive does not render; write the ids out"
	case waiver.Marker == "" && missedMarker.MatchString(text):
		return "CI takes a marker only in capitals and after a space, so this line waives nothing; write it as ID SKIP (reason)"
	case waiver.Marker == "":
		return "the line has no SKIP, XFAIL or UNSTABLE, so it waives nothing; add a marker or delete it"
	case waiver.Marker == "TIMEOUT":
		return "TIMEOUT sets a limit and waives nothing; move it to the test-db"
	case waiver.Test == "" || strings.HasPrefix(strings.ToLower(waiver.Test), scopePrefix):
		return "a scope is written full:SCOPE/ID; as it stands the line matches no test"
	case strayMarker.MatchString(waiver.Test):
		return fmt.Sprintf("CI takes %s for part of the id, so the line matches no test; remove it", strayMarker.FindStringSubmatch(waiver.Test)[1])
	}
	return ""
}

// bugReferences go from the surest form to the loosest.
var bugReferences = []*regexp.Regexp{
	regexp.MustCompile(`(?i)\b(?:nv)?bugs?[ /:#-]*(\d+)\b`),
	regexp.MustCompile(`(?i)https?://[^\s/]+\S*?(?:/|\bid=)(\d+)(?:$|[\s,;)?&#]|[/.](?:$|\s))`),
	regexp.MustCompile(`^#?(\d+)$`),
}

// BugNumber returns the number of the bug that text names, whether as "nvbug
// 123", by a URL that ends in it, or bare; or "". Of several it is the first.
func BugNumber(text string) string {
	for _, reference := range bugReferences {
		if match := reference.FindStringSubmatch(strings.TrimSpace(text)); match != nil {
			return match[1]
		}
	}
	return ""
}
