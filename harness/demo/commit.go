package demo

import (
	"os"
	"os/exec"
	"path/filepath"
)

// commitLists makes dir a git checkout, so that the demo's runs are verified
// as real ones would be. Without git they are merely marked unverified.
//
// The commit holds no path or date of today's, so its hash is always the same
// and demos that share a ledger add up to one series.
func commitLists(dir string) error {
	env := []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		env = append(env, role+"_NAME=unwaive demo", role+"_EMAIL=demo@example.com", role+"_DATE=2026-01-01T00:00:00Z")
	}
	for _, args := range [][]string{{"init"}, {"add", "tests"}, {"commit", "--message=Waive five cases"}} {
		command := exec.Command("git", args...)
		command.Dir, command.Env = dir, env
		if command.Run() != nil {
			return os.RemoveAll(filepath.Join(dir, ".git"))
		}
	}
	return nil
}
