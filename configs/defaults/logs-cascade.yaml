# Rules for lines that show a failure but not its cause. They stand only when
# nothing better does.
logs:
  rules:
    # Anybody may send SIGKILL, so it is no proof of running out of memory.
    sigkill:
      cause: unknown
      weight: failure
      order: 62
      match:
        - '^(?-i)Killed(?::? 9)?$'
        - '(?-i)(?:tasks? [\d,-]+:|line \d+: +\d+|: [\d]+) Killed\b'
        - '(?-i)\+ +Killed  '
        - 'Killed signal terminated program'

    sigkill-reported:
      cause: unknown
      weight: failure
      order: 63
      cautious: true
      topics: [host-memory, stall, out-of-time]
      match:
        - '(?:exit|return)[ _]?(?:code|status) ?[:=]? ?\(?(?:-9|137)\b'
        - '(?:exited|died|failed|ended|terminated)(?: unexpectedly)? with (?:code|status) (?:-9|137)\b'
        - '(?:on|by|with|to) signal:? \(?(?:9|SIGKILL|Killed)\b'
        - 'Signal 9 \(SIGKILL\) received'
        - 'died with <Signals\.SIGKILL'
        - 'killed by SIGKILL'
        - 'signal: killed'
        - 'exit[ _]?code ?[:=] ?9\b'
        - '(?:received|got|caught) (?:signal )?SIGKILL'

    # One process reporting that another has gone.
    child-failed:
      cause: unknown
      weight: consequence
      order: 64
      cautious: true
      topics: [host-memory, gpu-memory, stall, fault, out-of-time]
      match:
        - '(?:exited|died|terminated|stopped|ended|quit|killed|closed) (?:unexpectedly|abruptly|prematurely|abnormally)'
        - 'unexpectedly (?:exited|died|terminated)'
        - '(?:engine|core|worker|executor|server|scheduler|proc)\w* (?:process )?(?:initialization|init|start.?up|creation|launch) failed'
        - '(?:engine|worker|executor|server|scheduler|process|actor|rank|loop)\w*\b.{0,60} (?:is dead|has died|died\b|has errored|failed to start)'
        - '(?:Error|Exception): .{0,40}(?:engine|worker|executor|server|scheduler|process|rank)\w*\b.{0,40} (?:exited|crashed|failed\.?$|failed with (?:exit|error .?$)|is not running|is gone|has gone)'
        - '(?:Error|Exception): failed to (?:start|launch|initialize) (?:the )?(?:\w+ )?(?:engine|worker|executor|server)'
        - '(?-i)(?:ChildFailed|EngineDead|ActorDied|RayActor|WorkerCrashed|CalledProcess|EngineGenerate|ClientClosed)Error'
        - '(?-i)BrokenProcessPool|BrokenExecutor|ProcessExitedException|ProcessRaisedException'
        - 'executor worker returned error'
        - 'found error in server file'
        - 'initial test run failed'
        - 'CACHE TRANSCEIVER PRECHECK FAILED'
        - 'received sigquit from'
        - 'MPI_ABORT was invoked'
        - 'application called MPI_Abort'
        - 'BAD TERMINATION OF ONE OF YOUR'
        - '^Error: (?:Aggregated test|Benchmark) failed'
        - 'SIGQUIT received\.'
        - 'application startup failed'
        - 'failed to load all models'
        - '(?:worker|rank|process|server)\b.{0,20} (?:vanished|disappeared|went away)'

    peer-lost:
      cause: unknown
      weight: consequence
      order: 65
      cautious: true
      topics: [stall]
      match:
        - 'connection (?:reset|closed) by (?:remote )?peer'
        - '(?-i)(?:Connection(?:Refused|Reset|Aborted)?|BrokenPipe|ClientConnector|ClientPayload|ClientOS|ServerDisconnected|RemoteProtocol|ChunkedEncoding|NewConnection|MaxRetry|Connect|Cancelled|TransferEncoding)Error(?::|$)'
        - '(?-i)(?:^|[\s:])EOFError(?::|$)'
        - 'RemoteDisconnected'
        - '(?:Error|Exception): .*(?:connection refused|broken pipe|socket closed|failed to recv, got 0 bytes)'
        - '(?-i)nccl(?:Remote|System|UnhandledCuda|Internal)Error'
        - 'NCCL (?:error|failure)(?::| in| \S+:\d)'
        - 'NCCL communicator was aborted'
        - '(?-i)Dist(?:Backend|Network)Error: '
        - 'remote process exited or there was a network error'
        - '(?-i)MPI_ERR_[A-Z]'
        - 'an error occurred in MPI_'
        - 'PMI2_Init failed to initialize'
        - 'PMIX ERROR: (?:UNREACHABLE|LOST)'
        - 'NIXL_ERR_REMOTE_DISCONNECT'
        - 'transport retry count exceeded'
        - 'UCX +ERROR .*(?:endpoint timeout|unreachable)'
        - '(?:error|status):? NIXL_ERR_BACKEND'

    # A dead peer and a bad cable look alike from here.
    nccl-peer-lost:
      cause: unknown
      weight: consequence
      order: 65
      match:
        - 'NCCL WARN NET/IB ?: Got (?:completion|CQE) '
        - 'NCCL WARN .*(?:connection closed by remote peer|socket recv failed)'

    # Ray follows this with a list of guesses, for which cautious rules pass over the line.
    ray-worker-lost:
      cause: unknown
      weight: consequence
      order: 65
      match: ['Worker exit type: SYSTEM_ERROR']

    traceback:
      cause: unknown
      weight: summary
      order: 92
      cautious: true
      match:
        - '^Traceback \(most recent call last\)'

    exit-status:
      cause: unknown
      weight: summary
      order: 94
      cautious: true
      explains: [traceback]
      match:
        - '(?:exited|failed|finished|ended|completed|terminated)\b.{0,30} with (?:exit |return |error )?(?:code|status):? -?[1-9]'
        - 'non-zero (?:exit )?(?:code|status)'
        - 'failed \(exitcode: -?[1-9]'
        - 'script returned exit code [1-9]'
        - '^Exit (?:code|status): -?[1-9]'
        - 'tasks? [\d,-]+: Terminated'
        - '\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT'
        - 'job step aborted'
        - 'exited on signal \d'
        - 'process received signal'
        - '(?-i)(?:^|[\[ ])FATAL[:\]] '
        - '^make(?:\[\d+\])?: \*\*\* .*Error \d'
        - 'task \d+ launch failed'
        - '^(?-i)Terminated$'
        - 'exiting with (?:exit )?(?:code|status):? -?[1-9]'
        - 'failed with exit[ _]?code ?[:=] ?-?[1-9]'
