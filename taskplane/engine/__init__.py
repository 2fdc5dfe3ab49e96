"""The daemon's work: perform the core's actions and serve requests."""
