# How a batch is run. Copy this file to .pi/task-orchestrator.yaml.
# Every value here is the default, so keep only the lines that you change.

orchestrator:
  max_lanes: 3 # Workers at once, from 1 to 256.
  schedule: eager # Start a task once its dependencies have landed. `waves` waits for each wave.
  tmux_socket: taskplane # As in `tmux -L taskplane`. `default` is your own tmux server.
  session_prefix: orch
  worktree_location: subdirectory # .worktrees/ is in the repository. `sibling` puts it beside it.
  # operator_id: ci # Your name in branch names. It belongs in your preferences, not in a shared file.

dependencies:
  source: prompt # `agent` lets an area's dependencies.json win over PROMPT.md.
  cache: true # false ignores dependencies.json.

assignment:
  strategy: affinity-first # Tasks that name the same source file take turns. `load-balanced` ignores scopes.
  size_weights: # The longest remaining chain, by these weights, starts first.
    S: 1
    M: 2
    L: 4

merge:
  verify: [] # Shell commands that must pass on the merged tree. Empty: testing.commands.
  timeout_minutes: 90

failure:
  on_task_failure: skip-dependents # Or stop-wave, stop-all.
  max_retries: 3
  abort_grace_period: 60 # Seconds.

monitoring:
  poll_interval: 5 # Seconds. File changes are noticed at once; this poll stands behind that.
