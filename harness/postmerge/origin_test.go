package postmerge

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func environment(pairs string) func(string) string {
	return func(name string) string {
		for pair := range strings.FieldsSeq(pairs) {
			if value, found := strings.CutPrefix(pair, name+"="); found {
				return value
			}
		}
		return ""
	}
}

const (
	jenkins = "BUILD_URL=https://ci/job/LLM/job/post/212/ BUILD_NUMBER=212 JOB_NAME=LLM/post GIT_COMMIT=abc NODE_NAME=n1 STAGE_NAME=GB300-1"
	actions = "GITHUB_SERVER_URL=https://git.example GITHUB_REPOSITORY=o/r GITHUB_RUN_ID=9900112233 GITHUB_RUN_NUMBER=41 GITHUB_WORKFLOW=post " +
		"GITHUB_SHA=def RUNNER_NAME=r1 GITHUB_JOB=gpu GITHUB_EVENT_NAME=push GITHUB_REF=refs/heads/main GITHUB_HEAD_REF="
)

func TestOriginComesFromFlagsThenVariables(t *testing.T) {
	for _, c := range []struct {
		variables   string
		given, want Origin
	}{
		{jenkins, Origin{}, Origin{URL: "https://ci/job/LLM/job/post/212/", Pipeline: "ci/job/LLM/job/post", Number: 212, Commit: "abc", Node: "n1", Stage: "GB300-1"}},
		{actions, Origin{}, Origin{URL: "https://git.example/o/r/actions/runs/9900112233", Pipeline: "o/r post", Number: 41, Commit: "def", Node: "r1", Stage: "gpu"}},
		{jenkins, Origin{URL: "nightly", Commit: "own", Node: "n2", Stage: "s"}, Origin{URL: "nightly", Commit: "own", Node: "n2", Stage: "s"}},
	} {
		if diff := cmp.Diff(c.want, c.given.WithEnvironment(environment(c.variables))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestPullRequestsAreRecognised(t *testing.T) {
	for _, sign := range []string{
		"CHANGE_ID=7", "ghprbPullId=7", "BRANCH_NAME=PR-7", "GITHUB_EVENT_NAME=pull_request_target", "GITHUB_EVENT_NAME=merge_group",
		"GITHUB_REF=refs/pull/7/merge", "GITHUB_REF=refs/heads/pull-request/7", "BUILD_URL=https://ci/job/repo/job/PR-7/3/",
		"BUILD_URL=https://ci/job/main/job/L0_MergeRequest_PR/3/", `globalVars={"parents":[{"url":"https://ci/job/L0_MergeRequest_PR/3/"}]}`,
	} {
		if (Origin{}).WithEnvironment(environment(sign+" "+jenkins)).PullRequest == "" {
			t.Errorf("%s counts as post-merge", sign)
		}
	}
}

func TestAllURLsOfABuildAreOne(t *testing.T) {
	for want, addresses := range map[string][]string{
		"ci/job/p/12":           {"https://ci/job/p/12", "http://me:secret@ci/job/p/12/", "https://ci/job/p/12/console#end", "https://ci/job/p/12/artifact/3"},
		"ci/job/p/120":          {"https://ci/job/p/120/display/redirect"},
		"gh/o/r/actions/runs/5": {"https://gh/o/r/actions/runs/5", "https://gh/o/r/actions/runs/5/attempts/2", "https://gh/o/r/actions/runs/5/job/77?pr=1"},
	} {
		for _, address := range addresses {
			if got, _, _ := locate(address); got != want {
				t.Errorf("%s: got %s, want %s", address, got, want)
			}
		}
	}
}

func FuzzLocate(f *testing.F) {
	f.Add("https://me:secret@ci/job/p/12/console")
	f.Add("nightly-99999999999999999999")
	f.Fuzz(func(t *testing.T, address string) {
		if build, pipeline, number := locate(address); number < 0 || !strings.HasPrefix(build, pipeline) {
			t.Errorf("got %q, %q, %d", build, pipeline, number)
		}
	})
}
