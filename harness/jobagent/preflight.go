package jobagent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/unwaive/unwaive/harness/gitrepo"
	"github.com/unwaive/unwaive/harness/jobstore"
	"github.com/unwaive/unwaive/harness/launcher"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/snapshot"
	"github.com/unwaive/unwaive/harness/target"
	"github.com/unwaive/unwaive/harness/trtllm"
)

// preflight tries, on one node, all that the batch's runs depend on.
func (j *job) preflight(ctx context.Context) error {
	findings := jobstore.Findings{Format: record.Format, Cases: map[int]string{}}
	scratch := j.stored.Folder.Path("scratch")
	problem := os.MkdirAll(scratch, os.ModePerm)
	if problem == nil {
		problem = j.check(ctx, scratch, findings.Cases)
	}
	masker := j.Evidence.Reader.Masker
	if err := cmp.Or(os.RemoveAll(scratch), masker.ScrubRun(j.stored.Folder.Path(), nil)); err != nil {
		fmt.Fprintf(j.log, "unwaive: clearing up: %v\n", err)
	}
	// A check that Slurm cut short has found nothing.
	if ctx.Err() != nil {
		return errors.New("the preflight was interrupted")
	}
	for index, text := range findings.Cases {
		findings.Cases[index] = masker.Text(text)
	}
	if problem != nil {
		findings.Problem = masker.Text(problem.Error())
		fmt.Fprintln(j.log, "unwaive: "+findings.Problem)
		return cmp.Or(j.stored.Folder.Findings().Put(findings), ErrFailed)
	}
	return j.stored.Folder.Findings().Put(findings)
}

// check returns what stands in the way of every case, and notes in cases what stands in one's.
func (j *job) check(ctx context.Context, scratch string, cases map[int]string) error {
	config := j.Evidence.Config
	if _, _, err := target.Platform(config.Platforms, j.gpus.Inventory().GPUs, j.Platform); err != nil {
		return err
	}
	setup, err := j.setup()
	if err != nil {
		return err
	}
	if setup.Cluster.Image == "" {
		return launcher.Check(config)
	}
	needs, err := j.assets(setup)
	if err != nil {
		return err
	}
	roots := slices.DeleteFunc([]string{setup.Source, string(setup.Cluster.ModelsRoot)}, func(path string) bool { return path == "" })
	missing, err := j.missing(ctx, setup, scratch, slices.Concat(append(needs, roots)...))
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(roots, func(root string) bool { return missing[root] }); at >= 0 {
		return fmt.Errorf("%s is missing or empty in the container; check models_root and mounts", roots[at])
	}
	if j.Wheel != nil || j.Build != nil {
		if err := j.checkWheel(ctx, scratch); err != nil {
			return err
		}
	}
	for index, planned := range j.Cases {
		if at := slices.IndexFunc(needs[index], func(path string) bool { return missing[path] }); at >= 0 {
			cases[index] = needs[index][at] + " is missing in the container"
		} else if planned.Planned > 0 && j.byScripts(planned) {
			if _, err := j.prepare(ctx, planned, filepath.Join(scratch, strconv.Itoa(index)), 1); err != nil {
				cases[index] = err.Error()
			}
		}
	}
	return j.commonProblem(cases)
}

// commonProblem is the one that every case has, which is then the batch's.
func (j *job) commonProblem(cases map[int]string) error {
	common := ""
	for index, planned := range j.Cases {
		if planned.Planned == 0 {
			continue
		}
		if common = cmp.Or(common, cases[index]); common == "" || common != cases[index] {
			return nil
		}
	}
	return errors.New(common)
}

// assets lists, for each case, the files that it reads.
func (j *job) assets(setup trtllm.Setup) ([][]string, error) {
	needs, models := make([][]string, len(j.Cases)), setup.Models()
	for index, planned := range j.Cases {
		if j.byScripts(planned) {
			var err error
			if needs[index], err = setup.Assets(models, planned.ID, planned.Plan.Config); err != nil {
				return nil, err
			}
		}
	}
	return needs, nil
}

// listMissing reads paths, and prints those that cannot be read. It fails unless it can write.
const listMissing = `: >written || exit; while IFS= read -r path; do
if [ -d "$path" ]; then [ -n "$(ls -A "$path")" ]; else [ -r "$path" ]; fi || printf 'missing: %s\n' "$path"; done <paths`

// missing starts the container, and returns the paths that it lacks.
func (j *job) missing(ctx context.Context, setup trtllm.Setup, scratch string, paths []string) (map[string]bool, error) {
	slices.Sort(paths)
	if err := os.WriteFile(filepath.Join(scratch, "paths"), []byte(strings.Join(slices.Compact(paths), "\n")+"\n"), 0o666); err != nil {
		return nil, err
	}
	output, err := j.inContainer(ctx, setup, j.step(scratch, scratch), "starting the container", listMissing)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(scratch, "written")); err != nil {
		return nil, errors.New("what the container writes does not reach the ledger; check mounts")
	}
	missing := map[string]bool{}
	for line := range strings.Lines(output) {
		if path, found := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "missing: "); found {
			missing[path] = true
		}
	}
	return missing, nil
}

func (j *job) checkWheel(ctx context.Context, scratch string) error {
	wheel, err := j.PinnedWheel()
	if err == nil && wheel == nil {
		if err = j.build(ctx); err == nil {
			wheel, err = j.PinnedWheel()
		}
	}
	if err != nil {
		return err
	}
	setup, err := j.setup()
	if err = cmp.Or(err, wheel.Verify(), snapshot.CheckWheel(wheel.Path, j.Source, runtime.GOARCH)); err != nil {
		return err
	}
	// A container of its own, since the first was made without the wheel's mount.
	step := j.step(scratch, scratch)
	step.Name += "-wheel"
	for _, check := range [][2]string{
		{"reading the wheel in the container", `printf '%s  %s\n' ` + wheel.SHA256 + ` "$WHEEL" | sha256sum --check --quiet`},
		{"installing the wheel", setup.Scripts.Install},
		{"trying the installed wheel", setup.Scripts.Verify},
	} {
		if _, err := j.inContainer(ctx, setup, step, check[0], check[1]); err != nil {
			return err
		}
	}
	return nil
}

// build makes the wheel in a copy of the snapshot, which the runs must find untouched.
func (j *job) build(ctx context.Context) error {
	copied := filepath.Join(string(j.Work), "building", j.stored.Folder.RunID())
	if err := os.MkdirAll(copied, os.ModePerm); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(copied) }() // a leftover is only litter
	prefix, err := gitrepo.Prefix(j.Source)
	if err = cmp.Or(err, gitrepo.Export(j.Source, j.Commit, copied)); err != nil {
		return err
	}
	setup, err := j.setup()
	if err != nil {
		return err
	}
	step := j.step(filepath.Join(copied, prefix), copied)
	step.Name += "-build"
	if _, err := j.inContainer(ctx, setup, step, "building the wheel", fmt.Sprintf("export SM=%d; %s", j.Build.SM, setup.Scripts.Build)); err != nil {
		return err
	}
	names, _ := fs.Glob(os.DirFS(step.Dir), "build/*.whl")
	if len(names) != 1 {
		return fmt.Errorf("the build left %d wheels in build/, not one; check slurm.tensorrt_llm.build", len(names))
	}
	wheel := filepath.Join(step.Dir, names[0])
	if err := snapshot.CheckWheel(wheel, j.Source, runtime.GOARCH); err != nil {
		return err
	}
	return j.Work.KeepBuilt(*j.Build, wheel)
}

// inContainer runs a line of shell, adding its output to the preflight's log.
func (j *job) inContainer(ctx context.Context, setup trtllm.Setup, step trtllm.Step, what, line string) (string, error) {
	path := j.stored.Folder.Path("preflight.log")
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return "", err
	}
	defer log.Close()
	fmt.Fprintln(log, "# "+what)
	words := setup.InContainer(step, trtllm.Shell(line)...)
	srun := exec.CommandContext(ctx, words[0], words[1:]...)
	srun.Env = overlay(launcher.Environment(j.Evidence.Config, launcher.Request{RunDir: step.Dir}, step.Dir), setup.Env())
	var output bytes.Buffer
	both := io.MultiWriter(log, &output)
	srun.Stdout, srun.Stderr = both, both
	if err := srun.Run(); err != nil {
		reason := trtllm.LastLine(output.String())
		if cause := j.Evidence.Reader.Logs.ScanText(path, output.String()).Cause; cause != nil && cause.Outcome != record.Unknown {
			reason = cause.Evidence[0].Text
		}
		return "", fmt.Errorf("%s: %s (see %s)", what, cmp.Or(reason, err.Error()), path)
	}
	return output.String(), nil
}
