# Corrections to what the checkout says of a case. Reports disclose each one.
#
#   - match: gemma4        A pattern, as on the command line.
#     platforms: [B200]    Where it runs, in place of the test-db's answer.
#     gpus: 8              The GPUs of all its nodes together.
#     nodes: 2
#     num_prompts: [192]   One count for each result block.
#     ci_timeout: 90m      In place of the test-db's TIMEOUT.
#     stage: post_merge    Or pre_merge.
cases: []
