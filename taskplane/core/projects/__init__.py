"""The models of planning and autopilot runs."""
