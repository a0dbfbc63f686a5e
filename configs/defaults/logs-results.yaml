# The result blocks of load clients: TensorRT-LLM's, vLLM's and SGLang's.
logs:
  results:
    # A block's heading, and the rule that closes it.
    start: ['=+ ?Serving Benchmark Result ?=+$']
    end: ['^======{45}$']
    # How many requests the client says it will send.
    num_prompts: ['Namespace\(.*\bnum_prompts=(\d+)']
    # A block under one of these never counts as complete.
    failure_banners: ['=!(?:FAILED REQUESTS|CHECK LOG FOR ERRORS)!=']
    # The text before a line's colon, in any letter case, and what it fills: a
    # count, or a metric under its name in the baseline's history.
    labels:
      Total requests: total
      Number of total requests: total
      Successful requests: successful
      Failed requests: failed
      Total failed requests: failed
      Request throughput (req/s): d_seq_throughput
      Request throughput (req/sec): d_seq_throughput
      Output token throughput (tok/s): d_token_throughput
      Generation throughput (tokens/second) avg: d_token_throughput
      Total token throughput (tok/s): d_total_token_throughput
      User throughput (tok/s): d_user_throughput
      Mean Avg Decoded Tokens per Iter: d_al
      Mean TTFT (ms): d_mean_ttft
      Median TTFT (ms): d_median_ttft
      P99 TTFT (ms): d_p99_ttft
      Mean TPOT (ms): d_mean_tpot
      Median TPOT (ms): d_median_tpot
      P99 TPOT (ms): d_p99_tpot
      Mean ITL (ms): d_mean_itl
      Median ITL (ms): d_median_itl
      P99 ITL (ms): d_p99_itl
      Mean E2EL (ms): d_mean_e2el
      Median E2EL (ms): d_median_e2el
      P99 E2EL (ms): d_p99_e2el
      Mean E2E Latency (ms): d_mean_e2el
      Median E2E Latency (ms): d_median_e2el
      P99 E2E Latency (ms): d_p99_e2el
    # Labels that the harness adds after a block's end.
    appended:
      Average Per Iter Device Step Time (ms): d_mean_gen_worker_per_iter_device_step_time
      Median Per Iter Device Step Time (ms): d_median_gen_worker_per_iter_device_step_time
      Stdev Per Iter Device Step Time (ms): d_std_gen_worker_per_iter_device_step_time
      P75 Per Iter Device Step Time (ms): d_p75_gen_worker_per_iter_device_step_time
      P99 Per Iter Device Step Time (ms): d_p99_gen_worker_per_iter_device_step_time
