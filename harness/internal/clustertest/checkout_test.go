package clustertest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/unwaive/unwaive/harness/testenv"
)

// perfCase is a case of the stand-in checkout.
type perfCase struct {
	name string
	// conduct is one that slurm_run.sh knows.
	conduct string
	// contexts makes it disaggregated, with one node more than that; otherwise it has nodes.
	contexts, nodes int
	// model and dataset are ones that exist unless they are set.
	model, dataset string
}

func (c perfCase) id() string {
	if c.contexts > 0 {
		return "perf/test_perf_sanity.py::test_e2e[disagg_upload-e2e-" + c.name + "]"
	}
	return "perf/test_perf_sanity.py::test_e2e[aggr_upload-" + c.name + "-server]"
}

func (c perfCase) config() (path, text string) {
	head := fmt.Sprintf(`{"metadata": {"model_name": %q, "conduct": %q}, `, cmp.Or(c.model, "small"), cmp.Or(c.conduct, "healthy"))
	dataset := fmt.Sprintf(`"dataset_file": %q`, cmp.Or(c.dataset, "datasets/prompts.json"))
	if c.contexts > 0 {
		return "disaggregated/" + c.name + ".yaml", head + fmt.Sprintf(`"hardware": {"gpus_per_node": 2, "num_ctx_servers": %d, "num_gen_servers": 1},
"benchmark": {"concurrency_list": "8", "multi_round": 4, "input_length": 64, "output_length": 16, %s},
"worker_config": {"ctx": {"tensor_parallel_size": 2}, "gen": {"tensor_parallel_size": 2}}}`, c.contexts, dataset)
	}
	return "aggregated/" + c.name + ".yaml", head + fmt.Sprintf(`"hardware": {"gpus_per_node": 2}, "server_configs": [
{"name": "server", "tensor_parallel_size": %d, "client_configs": [{"name": "client", "concurrency": 8, "iterations": 4, %s}]}]}`, 2*max(1, c.nodes), dataset)
}

const wheelPattern = "wheels/*.whl"

// tensorRTLLM gives the lab a committed checkout with the cases waived on GB300,
// its wheel, an image and models, and a profile with the given further keys.
func (l *lab) tensorRTLLM(profile string, cases ...perfCase) {
	l.Helper()
	var waives strings.Builder
	for _, c := range cases {
		path, text := c.config()
		l.write("checkout/tests/scripts/perf-sanity/"+path, text)
		fmt.Fprintf(&waives, "full:GB300/%s SKIP (https://nvbugs/1000)\n", c.id())
	}
	l.write("checkout/tests/integration/test_lists/waives.txt", waives.String())
	for _, file := range []string{"image.sqsh", "models/Small/Small-1B/weights", "models/datasets/prompts.json"} {
		l.write(file, "")
	}
	// The user may be unable to enter the source tree.
	l.admin(fmt.Sprintf(`cp -r %q/. . && chown -R --reference=. .`, filepath.Join(testenv.Root(l), "harness/internal/clustertest/testdata")))
	l.shell(`cd checkout && git init -q . && python3 scripts/build_wheel.py && mv build ../wheels`)
	l.commit()
	l.configure(fmt.Sprintf("platforms: [GB300], image: %s, models_root: models, mpi: none, drop: [--segment], closer: {partition: cpu}, %s", l.path("image.sqsh"), profile), "repo: checkout")
}

func (l *lab) wheel() string { return "--wheel=" + l.glob(wheelPattern)[0] }

func (l *lab) commit() string {
	return l.shell(`cd checkout && git add -A && git -c user.name=t -c user.email=t@localhost commit -qm change && git rev-parse HEAD`)
}

// waive lists plain cases, for batches that run a command on several.
func (l *lab) waive(names ...string) {
	l.write("tests/integration/test_lists/waives.txt", "test_plain.py::"+strings.Join(names, " SKIP\ntest_plain.py::")+" SKIP\n")
}
