package logscan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func appendTo(t testing.TB, dir, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	must(t, err)
	_, err = file.WriteString(text)
	must(t, err)
	must(t, file.Close())
}

const probe = `INFO:     192.0.2.1:4410 - "GET /health HTTP/1.1" 200 OK` + "\n"

func TestFollowerTellsProgressFromHeartbeats(t *testing.T) {
	dir := t.TempDir()
	follower := builtIn().Follow(dir)
	for i, step := range []struct {
		file, text string
		want       string
		phase      string
	}{
		{"output.log", "", "", ""},
		{"output.log", "\x1b[32mLoading weights\x1b[0m of birch\n", "advanced", "weight loading"},
		{"output.log", "\n\n", "", "weight loading"},
		{"output.log", "endpoint http://n1/health is not ready, with exception: refused\n", "heartbeat", "weight loading"},
		{"nodes/n1/samples.log", "ours\n", "", "weight loading"},
		{"metrics.json", "rewritten\n", "", "weight loading"},
		{"case/server.log", "\r 10%|█  | 1/10 [00:01<00:09]", "advanced", "weight loading"},
		{"case/server.log", "\r 10%|█  | 1/10 [00:31<04:09]", "heartbeat", "weight loading"},
		{"case/server.log", "\r 20%|██ | 2/10 [00:32<02:09]", "advanced", "weight loading"},
		{"case/server.log", "\nINFO:     Application startup complete.\n", "advanced", "serving"},
		{"case/server.log", probe[:30], "", "serving"},
		{"case/server.log", probe[30:], "heartbeat", "serving"},
		{"case/server.log", "iter = 9, num_scheduled_requests = 0, host_step_time = 1ms\n", "heartbeat", "serving"},
		{"case/server.log", "iter = 10, num_scheduled_requests = 8, host_step_time = 1ms\n" + probe, "advanced heartbeat", "serving"},
		{"case/server.log", strings.Repeat(probe, 40000), "heartbeat", "serving"},
		{"case/server.log", strings.Repeat(filler, 40000), "advanced", "serving"},
		{"case/server.log", strings.Repeat("x", 1<<20), "advanced", "serving"},
		{"output.log", "t/test_a.py ..", "advanced", "serving"},
		{"output.log", ".", "advanced", "serving"},
		{"output.log", "", "", "serving"},
	} {
		appendTo(t, dir, step.file, step.text)
		progress := follower.Poll()
		var got []string
		if progress.Advanced {
			got = append(got, "advanced")
		}
		if progress.Heartbeat {
			got = append(got, "heartbeat")
		}
		if strings.Join(got, " ") != step.want || progress.Phase != step.phase || progress.Serving != (step.phase == "serving") {
			t.Errorf("step %d (%.40q): %+v, want %q in %q", i, step.text, progress, step.want, step.phase)
		}
	}
}

func TestFollowerKeepsTheLastRealLineAndRereadsARotatedLog(t *testing.T) {
	dir := folderOf(t, map[string]string{"a.log": filler + "step 2\n" + probe})
	follower := builtIn().Follow(dir)
	follower.Poll()
	appendTo(t, dir, "a.log", probe)
	if got := follower.Poll().LastLine; got != "step 2" {
		t.Errorf("last line %q", got)
	}
	must(t, os.WriteFile(filepath.Join(dir, "a.log"), []byte("step 3\n"), 0o644))
	if progress := follower.Poll(); !progress.Advanced || progress.LastLine != "step 3" {
		t.Errorf("%+v", progress)
	}
}

func BenchmarkPoll(b *testing.B) {
	for name, text := range map[string]string{"quiet": "", "steady": strings.Repeat(filler, 20), "heartbeat-flood": strings.Repeat(probe, 5000)} {
		b.Run(name, func(b *testing.B) {
			dir := folderOf(b, map[string]string{"output.log": filler, "case/a.log": filler, "case/b.log": filler, "case/c.yaml": ""})
			follower := builtIn().Follow(dir)
			for b.Loop() {
				b.StopTimer()
				appendTo(b, dir, "output.log", text)
				b.StartTimer()
				follower.Poll()
			}
		})
	}
}
