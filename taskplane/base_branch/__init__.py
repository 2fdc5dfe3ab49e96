"""How an orch branch relates to its base branch: merged, conflicting or rewritten."""
