# How one task is worked on. Copy this file to .pi/task-runner.yaml.
# The YAML files are read only in a project that has no taskplane-config.json.

# Where task folders are, by the name of each area. Paths are relative to the project root.
task_areas:
  general:
    path: taskplane-tasks
    prefix: TP # `taskplane new` numbers tasks TP-001, TP-002 and so on.
    context: taskplane-tasks/CONTEXT.md

# The project's checks. They verify each merge, unless merge.verify lists others.
testing:
  commands:
    unit: make test

# Any program can be an agent. It runs in the task's worktree, with the prompt on stdin.
agents:
  mine:
    command: [python3, /opt/agents/mine.py]

# Without this line, the first known CLI on PATH is used.
default_agent: claude

worker:
  agent: inherit # The default agent. A task's own Agent line and `orch --agent` win over this.
  model: inherit # The agent's own choice.
  thinking: inherit # Or off, minimal, low, medium, high, xhigh.

# Who works on the tasks of each category's tier, unless the worker has a model of its own.
categories:
  tiers:
    low: {model: inherit} # Such as haiku. A tier may also name an agent.
    medium: {model: inherit}
    high: {model: inherit}

reviewer: # For tasks with a review level.
  agent: inherit
  model: inherit

standards:
  docs: [] # Such as CONTRIBUTING.md
  rules: [] # Such as "Every public function has a test."
protected_docs: [] # A worker's edits to these are undone.

context:
  max_worker_iterations: 20 # Calls of the worker between two reviews.
  no_progress_limit: 3 # Calls in a row that may make no progress.
  max_review_cycles: 2 # How often one review may send the work back.
  warn_percent: 70 # At this context usage, the worker is told to wrap up.
  kill_percent: 85 # At this one, a fresh call takes over.

quality_gate:
  enabled: false # true ends every task with a review of the whole.
