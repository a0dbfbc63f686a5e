package main

import (
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/unwaive/unwaive/harness/testenv"
)

func TestALaptopWithOnlyTheStoreSeesTheTeamsRuns(t *testing.T) {
	t.Parallel()
	server := testenv.SharedOpenSearch(t)
	config := fmt.Sprintf("store:\n  url: %s\n  index: %s\n  connection: {attempts: 2}\n", server.URL, server.IndexName(t))
	machine := func() *workdir {
		w := newWorkdir(t)
		w.write("unwaive.yaml", config)
		return w
	}
	gone := httptest.NewServer(nil)
	gone.Close()

	machine().run(1, shellRun("true", "-n", "3")...)
	if got := machine().onlyCase(0, shellRun("true")...); got.Passes != 5 {
		t.Errorf("a second cluster did not just top up: %s", got.outcomes())
	}
	cutOff := machine()
	_, stderr := cutOff.run(1, shellRun("false", "-n", "1", "--store", gone.URL)...)
	wantText(t, stderr, "stays in the local ledger", "unwaive sync")
	cutOff.run(2, "sync", "--store", gone.URL)
	_, stderr = cutOff.run(2, "apply", "--store", gone.URL)
	wantText(t, stderr, "--store none")
	machine().run(0, "report")
	stdout, _ := cutOff.run(0, "sync")
	wantText(t, stdout, "sent: 1, fetched: 5")
	if got := machine().onlyCase(1, "report"); got.Verdict != "intermittent" || got.Passes != 5 {
		t.Errorf("after the sync: %+v", got)
	}
	machine().run(0, "void", "c", "--outcome", "unknown", "--reason", "a typo in the command")
	machine().run(0, "report")

	worker := machine()
	worker.write("results.xml", `<testsuite><testcase classname="test_a" name="test_one" time="1"/></testsuite>`)
	worker.run(0, "soak", "record", "--junit", "results.xml", "--platform", "H100", "--commit", "abc1234", "--build-url", "https://ci.example.com/job/post/7/")
	stdout, _ = machine().run(0, "soak", "status", "test_one", "--json")
	wantText(t, stdout, `"streak": 1`)
}
