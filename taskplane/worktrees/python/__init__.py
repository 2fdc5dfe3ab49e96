"""Gives each worktree its own Python environment, made from the user's, which is never modified."""
