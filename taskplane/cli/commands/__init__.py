"""The commands. Each parses its arguments, calls an operation or a view, and prints the result."""
