# What keeps healthy logs from raising alarms.
logs:
  # Lines that only quote a message. No rule sees them.
  ignore:
    source-code:
      - '^(?-i)(?:[E>] +)?(?:raise|except|def|class|elif) '
      - '^(?-i)(?:> +)?assert[ (]'
      - '^(?-i)(?:> *)?(?:if|with|for|while) .*:$'
      - '^(?-i)(?:> *)?(?:self\.|pytest\.|logger\.|logging\.|print\w*\(|@\w|# |// |[rf]?""")'
      - '^(?:> *)?[rf]"[^"]*"[,)]*$'
      - '\A(?:> *)?"[^"]*"[,)]*$'
      - '^(?:> *)?[a-z_]\w* += +(?:[rf]?["''\[({<]|[\w.]+\()'
      - '^>   '
    commands:
      - '^\++ (?:[^+]|$)[^+]*$'
      - '^\$ '
      - '^(?:export |declare -x )\w+='
      - '^(?:\w+=)?Namespace\('
      - '^(?:\[)?--[a-z][\w-]+[ =\]]'
    test-names:
      - '(?-i)::\S.* (?:PASSED|SKIPPED|XFAIL|XPASS)(?: \(.*\))?(?: +\[ *\d+%\])?$'
      - '^(?-i)(?:PASSED|SKIPPED|XFAIL|XPASS) (?:\[\d+\] )?\S+\.py'
      - '^\S+\.py::[^\s\[]+(?:\[.*\])?$'
      - '^_{3,} .* _{3,}$'
      - '(?-i)\.py::.* SKIP\b'
      - '(?-i)\[ (?:RUN     |      OK) \] '
    text-differences:
      - '^E +[-+?] [^ ]'
    model-output:
      - 'generated text: '
      - '^Prompt: ["'']'
    # PyTorch prints these under every CUDA error.
    boilerplate:
      - 'search for .cudaError\w+. in https'

  # Lines that say an error was expected or handled. Cautious rules pass over them.
  harmless:
    autotuning:
      - '\[Autotuner\].*(?:out of memory|profiling|tactic)'
      - 'skipping tactic'
      - 'ignoring this choice'
    polling:
      - 'is not ready, with exception'
      - '\b(?:will retry|retrying|trying again|will try again|trying (?:the )?(?:next |another )?port)\b'
      - '^(?:still )?waiting (?:for|on)\b'
      - '^(?:retry|attempt) #?\d+'
    handled:
      - '\b(?:falling|fall(?:s)?|fell) back (?:to|on)\b'
      - '\b(?:as expected|expected (?:error|exception|failure)|safely ignored?|can be ignored|non-fatal|continuing without)\b'
      - '[,;(] ?(?:ignored|ignoring|continuing|skipping)\b'
      - '^(?:\S+ ){0,2}\w*warning: '
      - 'DID NOT RAISE'
      - '\b(?:no|zero|without(?: any)?) (?:cuda |gpu |host )?(?:out.of.memory|OOM|segfaults?|segmentation faults?|deadlocks?|hangs?)\b'
    advice:
      - '^(?:(?:note|hint|tip|help): )?(?:if|should|in case|to avoid|to prevent|when you|consider|try)\b'
      - '\b(?:may|might|can|could) (?:lead to|cause|result in|run into|trigger)\b.{0,30}(?:out.of.memory|OOM|segmentation|deadlock|illegal|errors)'
      - 'potential root causes'
      - '^(?:[^:]|:\S)*\b(?:avoids?|prevents?|if|in case of|risk of|whether|unless)\b.{0,50}(?:out.of.memory|\bOOM|segmentation|deadlock|illegal|timed? ?out|no space|already in use|allocate)'

  # Lines that show earlier errors were survived. They never clear a fatal one.
  recoveries:
    # TensorRT logs an error for each tactic that does not fit, then tries the next.
    tactic-skipped:
      match: ['skipping tactic']
      clears: [gpu-allocation, cuda-error, native-assertion]
      within: 8
    engine-built:
      match: ['engine generation completed in']
      clears: [gpu-allocation, cuda-error, native-assertion]
    batch-retried:
      match: ['(?:retrying|trying)(?: again)?(?: with)? (?:a )?(?:smaller|reduced|lower|batch size)', '(?:reducing|halving|lowering) (?:the )?batch size (?:to|and|from)']
      clears: [gpu-allocation]
      within: 8
    server-up:
      match:
        - 'application startup complete'
        - 'server is fired up and ready'
        - 'endpoint \S+ is ready'
        - '= Serving Benchmark Result ='
      clears: [peer-lost, nccl-peer-lost, request-timeout, traceback, other-exception, missing-piece, missing-command,
        port-taken, download, storage, scheduler, gpu-driver]
    installed:
      match: ['^Successfully installed ']
      clears: [download, storage]
    image-imported:
      match: ['pyxis: imported docker image']
      clears: [container-start, download]
    test-passed:
      match:
        - '(?-i)::\S.* PASSED(?: +\[ *\d+%\])?$'
        - '^(?-i)PASSED(?: +\[ *\d+%\])?$'
        - '^(?:=+ )?[1-9]\d* passed(?:, \d+ (?:skipped|deselected|xfailed|xpassed|warnings?|subtests passed))* in [\d.]+ ?s'
        - '(?-i)\[  PASSED  \] [1-9]'
        - '^(?:Aggregated test|Disagg server and benchmark) completed successfully'
