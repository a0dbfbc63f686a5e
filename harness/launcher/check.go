package launcher

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/unwaive/unwaive/configs"
)

// Check says why the configured launcher could not start, so that a batch is
// refused before it records a failure that is not the case's.
func Check(config configs.Config) error {
	// What depends on the run cannot be checked ahead of it.
	const perRun = "\x00"
	fixed := func(template string) bool {
		return !strings.Contains(configs.Expand(template, func(name configs.Placeholder) string {
			if name == configs.RepoPlaceholder {
				return ""
			}
			return perRun
		}), perRun)
	}
	launch, err := expand(config, Request{})
	if err != nil {
		return err
	}
	if len(launch.Command) == 0 {
		return errors.New("launcher.command is empty; list a program and its arguments")
	}
	tests := filepath.Join(string(config.Repo), config.Upstream.IntegrationTests)
	switch {
	case config.Launcher.Dir == "" && config.Launcher.Uses(configs.TestFilePlaceholder) && !isDir(tests):
		return fmt.Errorf("%s: no such folder, so there is no pytest suite to launch; name the checkout with --repo, set launcher.command, or give a command after --", tests)
	case !fixed(config.Launcher.Dir) || !fixed(config.Launcher.Command[0]):
		return nil
	case !isDir(launch.Dir):
		return fmt.Errorf("%s: no such folder to launch in; check --repo and launcher.dir", launch.Dir)
	}
	return checkProgram(launch)
}

func checkProgram(launch Launch) error {
	program := launch.Command[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(launch.Dir, program)
	}
	_, err := exec.LookPath(program)
	switch {
	case err == nil:
		return nil
	case strings.Contains(launch.Command[0], " "):
		return fmt.Errorf("the launcher %q was not found; launcher.command takes one argument per list entry, and no shell", launch.Command[0])
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("the launcher %q is not on PATH; run unwaive where the tests run (their container or virtual environment), or set launcher.command", program)
	default:
		return fmt.Errorf("the launcher cannot start: %w; check launcher.command", err)
	}
}
