# Five servers for the demo. The keys under stand_in steer the stand-in server;
# TensorRT-LLM has no such keys.
metadata:
  model_name: stand_in
  supported_gpus: [cpu]
hardware:
  gpus_per_node: 1
server_configs:
  # Healthy again, and faster than its history by more than a busy host costs.
  - name: mended
    max_num_tokens: 2048
    stand_in: {weights_mib: 16, token_ms: 5}
    client_configs: &load
      - {name: load, concurrency: 4, iterations: 2, isl: 50, osl: 50}
  # Loses one request on every third run, and still exits 0.
  - name: drops_a_request
    max_num_tokens: 2048
    stand_in: {weights_mib: 16, token_ms: 5, drop_every: 3}
    client_configs: *load
  # Its weights do not fit in the memory limit.
  - name: too_big
    max_num_tokens: 2048
    stand_in: {weights_mib: 480, token_ms: 5}
    client_configs: *load
  # Answers every request, but more slowly than it used to.
  - name: slower
    max_num_tokens: 2048
    stand_in: {weights_mib: 16, token_ms: 7}
    client_configs: *load
  # Its prompts are longer than it allows.
  - name: misconfigured
    max_num_tokens: 32
    stand_in: {weights_mib: 16, token_ms: 5}
    client_configs: *load
