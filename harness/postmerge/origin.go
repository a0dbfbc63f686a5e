package postmerge

import (
	"cmp"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Origin says which CI build made some results. Any field may be empty.
type Origin struct {
	URL, Commit, Node string
	// Stage and Platform hold for the tests whose names carry no stage.
	Stage, Platform string
	Time            time.Time
	// Number is the build's within Pipeline; both default to what URL says.
	Pipeline string
	Number   int
	// PullRequest says what shows that this is no post-merge build.
	PullRequest string
}

// WithEnvironment fills the empty fields from the variables of Jenkins or GitHub Actions.
func (o Origin) WithEnvironment(getenv func(string) string) Origin {
	first := func(names ...string) string {
		for _, name := range names {
			if value := strings.TrimSpace(getenv(name)); value != "" {
				return value
			}
		}
		return ""
	}
	own, pipeline, number := first("BUILD_URL"), first("JOB_NAME"), first("BUILD_NUMBER")
	if run := first("GITHUB_RUN_ID"); run != "" && own == "" {
		own = cmp.Or(first("GITHUB_SERVER_URL"), "https://github.com") + "/" + first("GITHUB_REPOSITORY") + "/actions/runs/" + run
		pipeline, number = first("GITHUB_REPOSITORY")+" "+first("GITHUB_WORKFLOW"), first("GITHUB_RUN_NUMBER")
	}
	o.URL = cmp.Or(strings.TrimSpace(o.URL), own)
	build, urlPipeline, urlNumber := locate(o.URL)
	if ownBuild, _, _ := locate(own); urlNumber == 0 && own != "" && build == ownBuild {
		urlPipeline = pipeline
		urlNumber, _ = strconv.Atoi(number)
	}
	o.Pipeline, o.Number = urlPipeline, max(0, cmp.Or(o.Number, urlNumber))
	o.Commit = cmp.Or(o.Commit, first("gitlabCommit", "GIT_COMMIT", "GITHUB_SHA"))
	o.Node = cmp.Or(o.Node, first("NODE_NAME", "RUNNER_NAME"))
	o.Stage = cmp.Or(o.Stage, first("stageName", "STAGE_NAME", "GITHUB_JOB"))
	o.PullRequest = cmp.Or(o.PullRequest, PullRequest(getenv))
	if o.PullRequest == "" && pullRequestURL.MatchString(o.URL) {
		o.PullRequest = "its URL is that of one"
	}
	return o
}

// pullRequestURL matches a multibranch job, a forge's page, and TensorRT-LLM's pre-merge pipeline.
var pullRequestURL = regexp.MustCompile(`/(?:job|detail)/(?:PR|MR)-\d+|/(?:pull|merge_requests)/\d+|L0_MergeRequest`)

// pullRequestSigns are variables, with the values that only a pull request's build gives them.
var pullRequestSigns = []struct {
	name  string
	value *regexp.Regexp
}{
	{"CHANGE_ID", regexp.MustCompile(`\S`)},
	{"ghprbPullId", regexp.MustCompile(`\S`)},
	{"gitlabMergeRequestIid", regexp.MustCompile(`\S`)},
	{"BRANCH_NAME", regexp.MustCompile(`^(?:PR|MR)-\d+`)},
	// A TensorRT-LLM test job serves both pipelines, and finds its parents' URLs here.
	{"globalVars", regexp.MustCompile(`/L0_MergeRequest`)},
	{"GITHUB_EVENT_NAME", regexp.MustCompile(`^(?:pull_request|merge_group$|issue_comment$)`)},
	{"GITHUB_REF", regexp.MustCompile(`^refs/(?:pull/|heads/pull-request/\d+$)`)},
	{"GITHUB_HEAD_REF", regexp.MustCompile(`\S`)},
}

// PullRequest names the variable that shows this process to be part of a pull
// request's build, or returns "".
func PullRequest(getenv func(string) string) string {
	for _, sign := range pullRequestSigns {
		if sign.value.MatchString(getenv(sign.name)) {
			return sign.name + " says so"
		}
	}
	return ""
}

var (
	// A run's attempts and jobs lie under its URL. Its id is no build number.
	actionsRun = regexp.MustCompile(`^(.*/actions/runs/\d+)(?:[/?]|$)`)
	// A Jenkins build's console and artifacts lie under its URL.
	numberedBuilds = []*regexp.Regexp{regexp.MustCompile(`^(.*/job/[^/]+)/(\d+)(?:[/?]|$)`), regexp.MustCompile(`^(.*)[/=#-](\d+)$`)}
)

// locate returns what all URLs of one build have in common, and its pipeline and number.
func locate(address string) (build, pipeline string, number int) {
	address = withoutLogin(address)
	if _, rest, found := strings.Cut(address, "://"); found {
		address, _, _ = strings.Cut(rest, "#")
	}
	address = strings.TrimRight(address, "/")
	if match := actionsRun.FindStringSubmatch(address); match != nil {
		return match[1], "", 0
	}
	for _, pattern := range numberedBuilds {
		if match := pattern.FindStringSubmatch(address); match != nil {
			if number, err := strconv.ParseInt(match[2], 10, 32); err == nil {
				return match[1] + "/" + match[2], match[1], int(number)
			}
		}
	}
	return address, "", 0
}

func withoutLogin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil {
		return address
	}
	parsed.User = nil
	return parsed.String()
}
