# Save as .pi/taskplane-workspace.yaml in the folder that holds the repositories.
repos:
  plans:
    path: plans # From that folder, or absolute.
  api:
    path: api
    default_branch: main # Where work is integrated if HEAD is detached when a batch starts.
    verify: [make test] # The config's workspace.repos.api.verify would win over this.
  web:
    url: https://example.com/team/web.git # Cloned on first use; without a path, to web/.
    setup: [npm ci]
    verify: [npm test]
    needs: [api] # Its checks read api, so they also run when api changes.
routing:
  tasks_root: plans/tasks # Holds every task area.
  task_packet_repo: plans # The repository of tasks_root.
  default_repo: api # Where a task works if nothing else says.
  strict: false # true: each task must name its repository.
