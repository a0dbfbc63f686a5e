apply:
  # Evidence is refused when its last pass is older than this, or when its
  # commit is this much older than HEAD.
  max_evidence_age: 14d

# CI's stages. A tag is a part of a stage's name, between dashes.
stages:
  # The Groovy files that may define stages, as globs from the checkout's root.
  tables: [jenkins/*.groovy, jenkins/*/*.groovy, jenkins/*/*/*.groovy]
  # Stages that are switched off for now: one name or pattern a line.
  maintenance: jenkins/config/maintenance_stages.txt
  # A stage with this tag runs the post_merge blocks; any other, the pre_merge ones.
  post_merge_tag: Post-Merge
  # Tags that a stage's post-merge twin does not have.
  pre_merge_tags: [FUNCTIONAL-ONLY]
  # A stage with this tag runs only when someone asks for it.
  on_demand_tag: OnDemand
  # A multi-node stage with this tag needs exactly one shard for each test.
  counted_tag: PerfSanity
  # The test-db terms that a tag sets, and their values where no tag does.
  terms:
    backend: {PyTorch: pytorch, TensorRT: tensorrt, CPP: cpp, Triton: triton, FMHA: fmha, AutoDeploy: autodeploy, Generic: generic}
    orchestrator: {Ray: ray}
    auto_trigger: {DeepSeek: deepseek, GptOss: gpt_oss}
  default_terms: {orchestrator: mpi, auto_trigger: others}
