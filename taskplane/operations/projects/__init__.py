"""Starting, resuming and cancelling the planning and autopilot runs of a project."""
