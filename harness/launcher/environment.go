package launcher

import (
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/unwaive/unwaive/configs"
)

// alwaysUnset holds even when a user's list has replaced the default one, so
// that adding a name cannot switch uploads back on.
var alwaysUnset = sync.OnceValue(func() []string { return configs.Default().Launcher.UnsetEnv })

// environment lays set, and then the run's own variables, over what may be inherited.
func environment(config configs.Config, request Request, dir string, set map[string]string) []string {
	own := map[string]string{"PWD": dir}
	maps.Copy(own, set)
	maps.Copy(own, request.Env)
	own["UNWAIVE_CASE"] = request.Case.ID
	own["UNWAIVE_ATTEMPT"] = strconv.Itoa(request.Attempt)
	own["UNWAIVE_RUN_DIR"] = request.RunDir

	unset := slices.Concat(alwaysUnset(), config.Launcher.UnsetEnv)
	for _, login := range []configs.Connection{config.Baseline.Connection, config.Store.Connection} {
		unset = append(unset, login.UserVariable, login.PasswordVariable)
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := own[name]
		return replaced || slices.ContainsFunc(unset, func(pattern string) bool {
			matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
			return matched
		})
	})
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if own[name] != "" {
			env = append(env, name+"="+own[name])
		}
	}
	return env
}

// onOwnPath finds a program on the PATH that a launcher sets, such as a virtual
// environment's. Go would look on ours.
func onOwnPath(program, searchPath string) string {
	if strings.Contains(program, "/") {
		return program
	}
	for _, dir := range filepath.SplitList(searchPath) {
		if found, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(dir) {
			return found
		}
	}
	return program
}
