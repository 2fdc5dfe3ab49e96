"""Preparing a worktree to run the project's commands: copies, Python environments, setup and ports."""
