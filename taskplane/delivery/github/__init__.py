"""Everything that pushes or calls `gh`."""
