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

context:
  max_worker_iterations: 20 # Calls of the worker in one attempt at a task.
  no_progress_limit: 3 # Calls in a row that may make no progress.
