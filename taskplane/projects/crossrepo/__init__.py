"""A project in a workspace: one change, cut into a child for each repository or package."""
