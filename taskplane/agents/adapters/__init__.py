"""One adapter for each agent CLI, behind one protocol."""
