"""Getting an orch branch to the user: integration and pull requests."""
