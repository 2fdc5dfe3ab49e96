"""Real batches, killed at random. `make chaos` runs it."""
