"""Running the project's checks on a commit, and reading their results."""
