package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/pflag"

	"github.com/unwaive/unwaive/harness/atomicfile"
	"github.com/unwaive/unwaive/harness/ledger"
	"github.com/unwaive/unwaive/harness/lists"
	"github.com/unwaive/unwaive/harness/pullrequest"
	"github.com/unwaive/unwaive/harness/terminal"
)

// changeFlags belong to every command that edits the lists and writes a pull request.
type changeFlags struct {
	write    bool
	bodyFile string
}

func (c *changeFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&c.write, "write", false, "make the change; without it, only show the diff")
	flags.StringVar(&c.bodyFile, "body-file", "", "save the pull request's body in `FILE` (default with --write: in the ledger)")
}

// change is an edit of the lists with its pull request, as --json prints it.
type change struct {
	Files []lists.Change `json:"files"`
	// PullRequest is nil when no file changes.
	PullRequest *pullrequest.Request `json:"pull_request"`
	BodyFile    string               `json:"body_file,omitempty"`
	Written     bool                 `json:"written"`
	// Interrupted says that the checkout held half of an earlier --write.
	Interrupted bool `json:"interrupted,omitempty"`
}

// deliver saves the body and, with --write, the draft. The body goes first, since
// a change that is made cannot be worked out again.
func (c *changeFlags) deliver(draft *lists.Draft, request *pullrequest.Request, store *ledger.Ledger) (change, error) {
	files, err := draft.Changes()
	if err != nil {
		return change{}, err
	}
	done := change{Files: files, Interrupted: draft.Interrupted, Written: c.write && len(files) > 0}
	if len(files) > 0 {
		done.PullRequest, done.BodyFile = request, c.bodyFile
		if c.bodyFile != "" {
			err = saveBody(c.bodyFile, request.Body)
		} else if c.write {
			done.BodyFile, err = store.AddProposal(request.Body)
		}
	}
	if err == nil && c.write {
		err = draft.Write()
	}
	return done, err
}

// saveBody writes through a link or into a device, such as /dev/stdout, instead of replacing it.
func saveBody(path, body string) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, []byte(body), 0o666)
	}
	return atomicfile.Write(path, []byte(body))
}

// printDiff leaves a diff that is piped exactly as git apply needs it.
func (c change) printDiff(out io.Writer, style terminal.Style) {
	tones := map[byte]terminal.Tone{'+': terminal.Good, '-': terminal.Bad, '@': terminal.Quiet}
	for _, file := range c.Files {
		if !style.Live {
			fmt.Fprint(out, file.Diff)
			continue
		}
		for line := range strings.Lines(file.Diff) {
			text := terminal.Plain(strings.TrimRight(line, "\r\n"))
			if tone, ok := tones[line[0]]; ok {
				text = style.Paint(tone, text)
			}
			fmt.Fprintln(out, text)
		}
	}
	if len(c.Files) > 0 {
		fmt.Fprintln(out)
	}
}

// printNext says what became of the files, and how to open the pull request.
func (c change) printNext(out io.Writer, style terminal.Style) {
	if c.Interrupted {
		fmt.Fprint(out, style.Hanging("", "An earlier --write was interrupted. This starts from the files as they were before it; --write puts them right."))
	}
	if len(c.Files) == 0 {
		fmt.Fprintln(out, "Nothing to change.")
		return
	}
	heading := "Would change (nothing is written without --write):"
	if c.Written {
		heading = "Changed:"
	}
	fmt.Fprintln(out, style.Paint(terminal.Strong, heading))
	var paths []string
	for _, file := range c.Files {
		paths = append(paths, terminal.Plain(file.Path))
		fmt.Fprintf(out, "  %s  +%d -%d\n", terminal.Plain(file.Path), file.Added, file.Removed)
	}
	fmt.Fprintln(out, "\n"+style.Paint(terminal.Strong, "Pull request:"))
	title := shellescape.Quote(c.PullRequest.Title)
	switch {
	case c.Written:
		fmt.Fprintf(out, "  git commit -s -m %s %s\n", title, shellescape.QuoteCommand(paths))
		fmt.Fprintf(out, "  gh pr create --title %s --body-file %s\n", title, terminal.Plain(shellescape.Quote(c.BodyFile)))
	case c.BodyFile != "":
		fmt.Fprintf(out, "  %s\n  its body is in %s\n", c.PullRequest.Title, terminal.Plain(c.BodyFile))
	default:
		fmt.Fprintf(out, "  %s\n  (--body-file FILE saves its body)\n", c.PullRequest.Title)
	}
	if c.PullRequest.BotRun != "" {
		fmt.Fprintf(out, "  %s\n", c.PullRequest.BotRun)
	}
}

func printRemarks(out io.Writer, style terminal.Style, stageEdits, overrides, notes, doubts []string) {
	for _, list := range []struct {
		title string
		lines []string
	}{{"Stage table:", stageEdits}, {"Overrides, all disclosed in the pull request:", overrides}, {"Notes:", notes}, {"Root causes in doubt:", doubts}} {
		if len(list.lines) > 0 {
			fmt.Fprintln(out, style.Paint(terminal.Strong, list.title))
			for _, line := range list.lines {
				fmt.Fprint(out, style.Hanging("  - ", terminal.Plain(line)))
			}
			fmt.Fprintln(out)
		}
	}
}
