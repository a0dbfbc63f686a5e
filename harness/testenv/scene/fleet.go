package scene

import "fmt"

// Block returns a test-db block for count GPUs of one type.
func Block(gpu string, count int, stage string, tests ...string) string {
	text := fmt.Sprintf(`- condition:
    ranges:
      system_gpu_count:
        gte: %d
        lte: %[1]d
    wildcards:
      gpu:
      - '*%s*'
    terms:
      stage: %s
      backend: pytorch
  tests:
`, count, gpu, stage)
	for _, test := range tests {
		text += "  - " + test + "\n"
	}
	return text
}

// List returns the txtar entry of a test-db file.
func List(name string, blocks ...string) string {
	text := fmt.Sprintf("-- %s%s.yml --\nversion: 0.0.1\n%[2]s:\n", TestDB, name)
	for _, block := range blocks {
		text += block
	}
	return text
}

// The cases of Fleet.
const (
	// Lone is a benchmark, alone in a list that has only a pre-merge stage, on B200.
	Lone = "perf/test_perf_sanity.py::test_e2e[aggr_upload-bench-lone]"
	// Wide is a pre-merge benchmark of two GB300 nodes, whose stages count their tests.
	Wide = "perf/test_perf_sanity.py::test_e2e[aggr_upload-bench-wide]"
	// Small and Large are pre-merge on H100 and post-merge on GB300, with a line for each.
	Small = "test_serve.py::test_start[small]"
	Large = "test_serve.py::test_start[large]"
	// Both has one unscoped line for H100 and GB300.
	Both = "test_serve.py::test_stop"
	// Inner is a unit test that H100 runs pre-merge as part of a folder.
	Inner = "unittest/cache/test_pool.py::test_shrink"
)

// Fleet is a checkout in which each kind of move can be made.
var Fleet = `-- @/waives.txt --
full:DGX_B200/` + Lone + ` SKIP (https://nvbugs/101)
full:DGX_H100/` + Large + ` SKIP (https://nvbugs/102)
full:DGX_H100/` + Small + ` SKIP (https://nvbugs/102)
full:GB300/` + Large + ` SKIP (https://nvbugs/102)
full:GB300/` + Small + ` SKIP (https://nvbugs/102)
` + Wide + ` SKIP (https://nvbugs/103)
` + Both + ` SKIP (https://nvbugs/104) # both racks
` + Inner + ` SKIP (https://nvbugs/105)
` +
	List("l0_b200_perf_sanity", Block("b200", 1, "pre_merge", Lone+" TIMEOUT (90)")) +
	List("l0_h100", Block("h100", 1, "pre_merge", Large, Small+" TIMEOUT (30) # cold start", Both, "unittest/cache"), Block("h100", 1, "post_merge", "test_serve.py::test_soak")) +
	List("l0_gb300", Block("gb300", 4, "post_merge", Large, Small, Both)) +
	List("l0_gb300_multi_nodes", Block("gb300", 8, "pre_merge", Wide, "perf/other.py::test_a"), Block("gb300", 8, "post_merge", "perf/other.py::test_b")) +
	`-- ` + Table + ` --
def launchTestJobs(pipeline) {
    slurmConfigs = [
        "DGX_H100-PyTorch-1": ["h100-x1", "l0_h100", 1, 2],
        "DGX_H100-PyTorch-2": ["h100-x1", "l0_h100", 2, 2],
        "DGX_H100-PyTorch-Post-Merge-1": ["h100-x1", "l0_h100", 1, 1],
        "DGX_H100-CPP-1": ["h100-x1", "l0_h100", 1, 1],
        // "DGX_H100-PyTorch-Ray-1": ["h100-x1", "l0_h100", 1, 1],
        "DGX_B200-PyTorch-PerfSanity-1": ["b200-flex", "l0_b200_perf_sanity", 1, 1, 1, 1, true],
        "GB300-4_GPUs-PyTorch-Post-Merge-1": ["gb300-x4", "l0_gb300", 1, 2, 4],
        "GB300-4_GPUs-PyTorch-Post-Merge-2": ["gb300-x4", "l0_gb300", 2, 2, 4],
    ]
    multiNodeConfigs += buildStageConfigs(
        "GB300-8_GPUs-2_Nodes-PyTorch-PerfSanity-FUNCTIONAL-ONLY-GPU8",
        "gb300-flex",
        "l0_gb300_multi_nodes",
        2,
        8,
        2
    )
    multiNodeConfigs += buildStageConfigs("GB300-8_GPUs-2_Nodes-PyTorch-PerfSanity-GPU8-Post-Merge", "gb300-flex", "l0_gb300_multi_nodes", 1, 8, 2)
}
-- tests/scripts/perf-sanity/aggregated/bench.yaml --
metadata:
  model_name: bench
  supported_gpus: [B200, GB300]
hardware:
  gpus_per_node: 4
server_configs:
  - name: lone
    client_configs: [{name: load, concurrency: 4, iterations: 2}]
  - name: wide
    tensor_parallel_size: 8
    client_configs: [{name: load, concurrency: 8, iterations: 2}]
`
