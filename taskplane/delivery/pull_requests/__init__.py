"""Pull requests for a batch, or for each of its tasks."""
