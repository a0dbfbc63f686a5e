package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSecretsThatOnlyTheWorkloadIsGivenAreMaskedToo(t *testing.T) {
	t.Parallel()
	w := newWorkdir(t)
	script := w.write("echo.sh", `#!/bin/sh
echo private-by-file > "$UNWAIVE_RUN_DIR/internal_request_auth_key.txt"
echo "saw $2 $HUB_TOKEN private-by-file"`)
	w.write("unwaive.yaml", `launcher: {command: [./echo.sh, --password, private-by-config], env: {HUB_TOKEN: private-by-env}}`)
	for id, command := range map[string][]string{"configured": nil, "given": {"--", script, "--token", "private-by-flag"}} {
		run := w.onlyCase(1, append([]string{"run", "--case", id, "-n", "1"}, command...)...).Runs[0]
		log, err := os.ReadFile(run.Log)
		if err != nil || run.Outcome != "pass" || !strings.Contains(string(log), "saw ***") || strings.Contains(string(log), "private") {
			t.Errorf("%s: %s with the log %q (%v)", id, run.Outcome, log, err)
		}
		if _, err := os.Stat(filepath.Join(filepath.Dir(run.Log), "internal_request_auth_key.txt")); err == nil {
			t.Errorf("%s: the key file is still there", id)
		}
	}
}
