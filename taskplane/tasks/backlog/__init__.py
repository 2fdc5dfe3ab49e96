"""Finding a project's tasks, resolving their dependencies and selecting some."""
