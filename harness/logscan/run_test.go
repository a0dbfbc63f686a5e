package logscan

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/record"
)

const (
	gpuOOM   = "torch.OutOfMemoryError: CUDA out of memory.\n"
	segfault = "Fatal Python error: Segmentation fault\n"
	eccError = "RuntimeError: CUDA error: uncorrectable ECC error encountered\n"
	portUsed = "OSError: [Errno 98] Address already in use\n"
	watchdog = "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=3)\n"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderOf(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := io.WriteString(writer, text)
	must(t, err)
	must(t, writer.Close())
	return packed.String()
}

func where(finding *record.Finding) string {
	if finding == nil {
		return "none"
	}
	return fmt.Sprintf("%s %s:%d", finding.Outcome, finding.Evidence[0].File, finding.Evidence[0].Line)
}

func TestRootCauseAcrossLogs(t *testing.T) {
	at := func(clock string) string { return "[08/05/2026-" + clock + "] [TRT-LLM] [E] " }
	for name, test := range map[string]struct{ a, b, want string }{
		"behind the cascade":           {"ConnectionResetError: peer\nRuntimeError: server exited unexpectedly\n", gpuOOM, "gpu-oom sub/b.log:1"},
		"likelier without times":       {segfault, gpuOOM, "gpu-oom sub/b.log:1"},
		"earlier by the clock":         {at("10:00:00") + segfault, "E0805 10:00:02.500000 7 x.cc:1] " + gpuOOM, "crash a.log:1"},
		"earlier by its neighbours":    {segfault + at("10:00:00") + "bye\n", at("10:00:05") + "hello\n" + gpuOOM, "crash a.log:1"},
		"a stale time proves nothing":  {at("09:00:00") + "idle\n" + segfault, at("10:00:05") + gpuOOM, "gpu-oom sub/b.log:1"},
		"over the new year":            {"2026-12-31T23:59:58 " + segfault, "2027-01-01T00:00:01 " + gpuOOM, "crash a.log:1"},
		"abort for a lost peer":        {"terminate called after throwing an instance of 'E'\n  what():  Connection reset by peer\n", segfault, "crash sub/b.log:1"},
		"kill reported late":           {at("10:00:00") + watchdog, "[2026-08-05T10:20:00] error: Detected 1 oom_kill event in StepId=1.0.\n", "host-oom sub/b.log:1"},
		"infra behind the cascade":     {"RuntimeError: server exited unexpectedly\n1 failed in 3s\n", portUsed, "infra sub/b.log:1"},
		"infra proven first":           {at("10:10:00") + watchdog, at("10:00:00") + eccError, "infra sub/b.log:1"},
		"infra not proven first":       {watchdog, eccError, "hang a.log:1"},
		"infra in the same second":     {at("10:00:00") + segfault, at("10:00:00") + eccError, "crash a.log:1"},
		"infra after a failure":        {at("10:00:00") + "AssertionError: no\n", at("10:10:00") + eccError, "test-failure a.log:1"},
		"survivable infra elsewhere":   {at("10:30:00") + "AssertionError: no\n", at("10:00:00") + portUsed, "test-failure a.log:1"},
		"survivable infra long before": {portUsed + strings.Repeat(filler, 300) + segfault, "", "crash a.log:302"},
		"clean-up kill":                {"E   KeyError: 'x'\n", "Killed\n", "test-failure a.log:1"},
		"healthy":                      {filler, filler, "none"},
	} {
		report, err := builtIn().ScanRun(folderOf(t, map[string]string{"a.log": test.a, "sub/b.log": test.b}), nil)
		if got := where(report.Cause); err != nil || got != test.want {
			t.Errorf("%s: %s (%v), want %s", name, got, err, test.want)
		}
	}
}

func TestProvokedErrorIsNotFatalButAnAbortInTeardownIs(t *testing.T) {
	report, err := builtIn().ScanRun(folderOf(t, map[string]string{
		record.OutputLog: "1 passed in 3s\n", "server.log": gpuOOM, "worker.log": "done\nterminate called without an active exception\n",
	}), nil)
	if got := where(report.Fatal); err != nil || got != "crash worker.log:2" {
		t.Errorf("fatal is %s (%v)", got, err)
	}
}

func TestOnlyLogsAreRead(t *testing.T) {
	outside := folderOf(t, map[string]string{"old.log": segfault + resultBlock("", 8, 8, "1")})
	dir := folderOf(t, map[string]string{
		"report.xml": segfault, "result.JSON": segfault, "config.yaml": segfault, "launch.sh": segfault, "lib/site-packages/a.txt": segfault,
		"core": "\x7fELF\x02\x01" + segfault, "blob": "\x00\x01\n" + segfault, "runner": "#!/bin/sh\n" + segfault, "data": "{\n \"a\": 1}\n" + segfault,
		record.RunFile: segfault, "nodes/n1/stacks.log": segfault, "launch/notes.log": segfault,
		"holes.log": "\x00\x00\x00" + resultBlock("", 1, 1, "1"), "client-output": resultBlock("", 2, 2, "1"), "rotated.log.1.gz": gzipped(t, resultBlock("", 3, 3, "1")),
	})
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe.log"), 0o600))
	for name, target := range map[string]string{"link.log": filepath.Join(outside, "old.log"), "earlier": outside, "loop": dir, "zero.log": "/dev/zero", "dangling.log": "gone"} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	report, err := builtIn().ScanRun(dir, nil)
	var files []string
	for _, block := range report.Benchmarks {
		files = append(files, block.File)
	}
	if got := strings.Join(files, " "); err != nil || report.Cause != nil || got != "client-output holes.log rotated.log.1.gz" {
		t.Errorf("cause %s, blocks in %s, error %v", where(report.Cause), got, err)
	}
	if progress := builtIn().Follow(dir).Poll(); strings.Contains(progress.LastLine, "Segmentation") {
		t.Errorf("followed %q", progress.LastLine)
	}
}

func TestWhatFollowsAStopIsNoCause(t *testing.T) {
	early := "Loading weights: 10%\nt/test_a.py::test_a "
	dir := folderOf(t, map[string]string{"a.log": early + segfault + "Shutting down\n" + resultBlock("", 8, 8, "1"), "new.log": gpuOOM, "b.log": portUsed})
	report, err := builtIn().ScanRun(dir, map[string]int64{"a.log": int64(len(early)), "b.log": int64(len(portUsed))})
	if err != nil || where(report.Cause) != "infra b.log:1" || report.Fatal != nil || report.Phase != "weight loading" || len(report.Benchmarks) != 1 {
		t.Errorf("%+v: %s, %v", report, where(report.Cause), err)
	}
}

func TestPhaseIsTheOneBeforeTheCause(t *testing.T) {
	if report := builtIn().ScanText("log", "Loading safetensors checkpoint shards: 10%\n"+gpuOOM+"Shutting down\n"); report.Phase != "weight loading" {
		t.Errorf("phase %q", report.Phase)
	}
}

func TestEncodings(t *testing.T) {
	log := "Killed\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(log)
	must(t, err)
	for name, text := range map[string]string{
		"byte order mark": "\xef\xbb\xbf" + log, "UTF-16": wide, "gzip": gzipped(t, log), "UTF-16 in gzip": gzipped(t, wide),
		"two gzip members": gzipped(t, "Kil") + gzipped(t, "led"), "invalid UTF-8": "\xff\xc3 bar\rKilled\n",
	} {
		if result := builtIn().ScanStream("log", strings.NewReader(text)); result.Err != nil || where(result.Report().Cause) != "unknown log:1" {
			t.Errorf("%s: %s, %v", name, where(result.Report().Cause), result.Err)
		}
	}
}

func TestCarriageReturnsAloneCanEndLines(t *testing.T) {
	if got := where(builtIn().ScanText("log", "one\rtwo\rKilled\r").Cause); got != "unknown log:3" {
		t.Error(got)
	}
}

func TestDamageIsReportedWithWhatCouldBeRead(t *testing.T) {
	packed := gzipped(t, gpuOOM+strings.Repeat(filler, 100))
	report, err := builtIn().ScanRun(folderOf(t, map[string]string{"a.log.gz": packed[:len(packed)-6]}), nil)
	if err == nil || !strings.Contains(err.Error(), "a.log.gz: the gzip data is cut short") || where(report.Cause) != "gpu-oom a.log.gz:1" {
		t.Errorf("%s, %v", where(report.Cause), err)
	}
	if _, err := builtIn().ScanRun(filepath.Join(t.TempDir(), "gone"), nil); err == nil {
		t.Error("a missing folder read as a healthy one")
	}
}

func TestGzipBombIsRefused(t *testing.T) {
	bomb := strings.Repeat(gzipped(t, strings.Repeat("\x00", 16<<20)), 1000)
	if err := builtIn().ScanStream("bomb", strings.NewReader(bomb)).Err; err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("error %v", err)
	}
}

func scannerFor(t *testing.T, settings string) (*Scanner, error) {
	config, err := configs.Load(filepath.Join(folderOf(t, map[string]string{"unwaive.yaml": settings}), "unwaive.yaml"))
	if err != nil {
		return nil, err
	}
	return New(config.Logs)
}

func TestUsersRulesJoinTheBuiltInOnes(t *testing.T) {
	scanner, err := scannerFor(t, `logs:
  rules:
    licence: {cause: infra, match: ['RuntimeError: licence \d+ expired']}
    short: {cause: config, match: ['E\d\d!']}
    sigkill: {off: true}
  ignore:
    drill: ['fire drill']
`)
	must(t, err)
	for log, want := range map[string]string{
		"[W] RuntimeError: Licence 7 expired": "infra log:1", "RuntimeError: licence 7 expired": "infra log:1", "ok\n\ncode E42!": "config log:3",
		gpuOOM: "gpu-oom log:1", "Killed": "none", "fire drill: " + segfault: "none", `raise E("CUDA out of memory")`: "none",
	} {
		if got := where(scanner.ScanText("log", log).Cause); got != want {
			t.Errorf("%q: %s, want %s", log, got, want)
		}
	}
}

func TestBadRulesAreExplained(t *testing.T) {
	for rule, want := range map[string]string{
		"{cause: crash, match: ['a(']}":               "unwaive.yaml:3: logs.rules.mine.match: error parsing regexp",
		"{cause: crash, match: ['']}":                 "unwaive.yaml:3: logs.rules.mine.match: an empty pattern",
		"{cause: pass, match: [a]}":                   "unwaive.yaml:3: logs.rules.mine.cause must be one of",
		"{cause: crash}":                              "unwaive.yaml:3: logs.rules.mine.match must list",
		"{cause: crash, match: [a], weight: heavy}":   "unwaive.yaml:3: logs.rules.mine.weight must be one of",
		"{cause: crash, match: [a], explains: [hng]}": `logs.rules.mine.explains names "hng"`,
	} {
		if _, err := scannerFor(t, "logs:\n  rules:\n    mine: "+rule+"\n"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", rule, err, want)
		}
	}
}
