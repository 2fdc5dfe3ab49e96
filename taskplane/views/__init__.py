"""Read-only views of a batch, shared by the terminal, the dashboard and the report."""
