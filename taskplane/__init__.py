"""Run a backlog of tasks with coding agents, and get one verified branch back."""
