"""Everything that runs git: repositories, worktrees, commits, merges and diffs."""
