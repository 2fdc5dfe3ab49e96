repos:
  service: {path: service}
  client: {path: client}
routing:
  tasks_root: service/tasks
  task_packet_repo: service
  default_repo: service
