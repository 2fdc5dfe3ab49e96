"""Finding a project's root and its repositories."""
