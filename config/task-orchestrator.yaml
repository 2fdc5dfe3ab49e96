# How a batch is run. Copy this file to .pi/task-orchestrator.yaml.
# Every value here is the default, so keep only the lines that you change.

orchestrator:
  max_lanes: 3 # Workers at once, from 1 to 256.
  schedule: eager # Start a task once its dependencies have landed. `waves` waits for each wave.
  tmux_socket: taskplane # As in `tmux -L taskplane`. `default` is your own tmux server.
  session_prefix: orch
  worktree_location: subdirectory # .worktrees/ is in the repository. `sibling` puts it beside it.
  integration: manual # Or supervised, auto.
  keep_awake: true # While a batch works, through caffeinate or systemd-inhibit.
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
  timeout_minutes: 90 # For each check, worktree command, commit or call of the merger.
  order: fewest-files-first # Or sequential.
  squash: false # Whether integration makes one commit for each task.
  agent: inherit # Who resolves conflicts.
  # union_files: [CHANGELOG.md, AUTHORS] # Lines that both sides added are all kept.

verification:
  mode: strict # `permissive` runs although checks fail on the base.
  require_checks: false # Whether nothing lands in a repository that has no check.
  flaky_reruns: 1

worktrees: # Lanes and the verification tree alike.
  copy_files: [] # Such as .env
  link_files: [] # Such as a large folder of test data.
  setup: [] # Such as `npm ci`. It runs again when a lock file changes.
  before_task: []
  before_verify: [] # Such as `dropdb --if-exists $TASKPLANE_SLOT && createdb $TASKPLANE_SLOT`.
  teardown: []

failure:
  on_task_failure: skip-dependents # Or stop-wave, stop-all.
  on_merge_failure: pause # An unresolved conflict holds its task. `abort` ends the batch.
  max_retries: 3
  stall_timeout: 30 # Minutes with no output and no changed file.
  max_worker_minutes: 120 # For one call.
  abort_grace_period: 60 # Seconds.

supervisor:
  autonomy: supervised # Or interactive, autonomous.
  # notify: mail -s Taskplane "$USER" # It gets JSON on stdin.

budget: # In US dollars. There is no limit unless you set one.
  # batch_usd: 50
  # task_usd: 10

rate_limit:
  # fallback_agent: codex # Used while an agent is rate-limited.
  backoff_seconds: 30 # Where a limit names no reset time. Each next wait is doubled.
  max_backoff_minutes: 30

monitoring:
  poll_interval: 5 # Seconds. File changes are noticed at once; this poll stands behind that.
