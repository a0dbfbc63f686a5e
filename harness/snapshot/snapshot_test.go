package snapshot

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/atomicfile"
	"github.com/unwaive/unwaive/harness/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", `git() { command git -c user.name=t -c user.email=t@localhost -c protocol.file.allow=always "$@"; }; `+script)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestSourceIsTheCommitWhateverBecomesOfTheCheckout(t *testing.T) {
	testenv.Program(t, "git")
	dir := t.TempDir()
	commit := shell(t, dir, `git init -q library && cd library && echo library >code && git add . && git commit -qm one
git init -q ../repo && cd ../repo && git submodule -q add ../library third && echo old >code && echo 'code export-ignore' >.gitattributes
git add . && git commit -qm one && git rev-parse HEAD && echo new >code && git commit -qam two && echo edited >code && touch untracked`)
	store := Store(filepath.Join(dir, "work"))
	for range 2 {
		must(t, store.PinSource(filepath.Join(dir, "repo"), commit))
		must(t, os.RemoveAll(filepath.Join(dir, "repo")))
	}
	if got, want := shell(t, store.Source(commit), "cat code third/code; git rev-parse HEAD; git status --short"), "old\nlibrary\n"+commit; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func writeWheel(t *testing.T, path string, files map[string]string) string {
	t.Helper()
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, text := range files {
		file, err := archive.Create(name)
		must(t, err)
		_, err = file.Write([]byte(text))
		must(t, err)
	}
	must(t, archive.Close())
	must(t, atomicfile.Write(path, packed.Bytes()))
	return path
}

func TestCheckWheel(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "mkdir pkg; printf code >pkg/a.py; printf 1 >pkg/version.py")
	own := map[string]string{"pkg/a.py": "code", "pkg/version.py": "1+build", "pkg/generated.py": ""}
	for wheel, want := range map[string]string{
		writeWheel(t, dir+"/p-1-cp312-cp312-linux_aarch64.whl", own):                      "",
		writeWheel(t, dir+"/p-1-py3-none-any.whl", own):                                   "",
		writeWheel(t, dir+"/p-1-cp312-cp312-linux_x86_64.whl", own):                       "the nodes are aarch64",
		writeWheel(t, dir+"/p-2-py3-none-any.whl", map[string]string{"pkg/a.py": "edoc"}): "built from other code",
		writeWheel(t, dir+"/q-1-py3-none-any.whl", map[string]string{"other/a.py": ""}):   "no Python file of the checkout",
		dir + "/pkg/a.py": "not a wheel",
	} {
		if err := CheckWheel(wheel, dir, configs.ARM64); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", wheel, err, want)
		}
	}
}

func TestFirstBuildStandsAndDamageShows(t *testing.T) {
	dir := t.TempDir()
	store, build := Store(dir), Build{Commit: "c", Arch: configs.ARM64, SM: 103}
	for _, text := range []string{"first", "second"} {
		must(t, atomicfile.Write(dir+"/a.whl", []byte(text)))
		must(t, store.KeepBuilt(build, dir+"/a.whl"))
	}
	wheel, err := store.Built(build)
	must(t, err)
	must(t, wheel.Verify())
	if text, _ := os.ReadFile(wheel.Path); string(text) != "first" {
		t.Errorf("the wheel is the %s", text)
	}
	if other, _ := store.Built(Build{Commit: "c", Arch: configs.AMD64, SM: 103}); other != nil {
		t.Error("a wheel serves another architecture")
	}
	must(t, atomicfile.Write(wheel.Path, []byte("tsrif")))
	if wheel.Verify() == nil {
		t.Error("a changed wheel passes")
	}
}

func TestFindAgents(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("an agent is a Linux program")
	}
	self, err := os.Executable()
	must(t, err)
	program, err := os.ReadFile(self)
	must(t, err)
	other := map[string]string{configs.AMD64: configs.ARM64, configs.ARM64: configs.AMD64}[runtime.GOARCH]
	dir := t.TempDir()
	self, sibling := dir+"/unwaive", dir+"/unwaive-linux-"+other
	must(t, atomicfile.Write(self, program))
	must(t, atomicfile.Write(sibling, program))
	if _, err := FindAgents(self, nil); err == nil || !strings.Contains(err.Error(), "another architecture") {
		t.Errorf("a misnamed agent gave %v", err)
	}
	const machineField = 18
	program[machineField] = byte(architectures[other].elf)
	must(t, atomicfile.Write(sibling, program))
	if agents, err := FindAgents(self, nil); err != nil || agents[other] != sibling || agents[runtime.GOARCH] != self {
		t.Errorf("got %v, %v", agents, err)
	}
}
