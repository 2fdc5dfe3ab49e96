"""A Python environment for each worktree, made from the user's, which is only ever read."""
