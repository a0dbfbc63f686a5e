version: 0.0.1
l0_demo:
- condition:
    wildcards:
      gpu:
      - cpu
    terms:
      stage: pre_merge
      backend: pytorch
  tests:
  - perf/test_perf_sanity.py::test_e2e[aggr_upload-demo-drops_a_request] TIMEOUT (5)
  - perf/test_perf_sanity.py::test_e2e[aggr_upload-demo-mended] TIMEOUT (5)
  - perf/test_perf_sanity.py::test_e2e[aggr_upload-demo-misconfigured] TIMEOUT (5)
  - perf/test_perf_sanity.py::test_e2e[aggr_upload-demo-slower] TIMEOUT (5)
  - perf/test_perf_sanity.py::test_e2e[aggr_upload-demo-too_big] TIMEOUT (5)
