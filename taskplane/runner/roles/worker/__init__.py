"""A worker's attempt, with its reviews."""
