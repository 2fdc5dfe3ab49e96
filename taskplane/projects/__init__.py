"""Planning and autopilot runs: from an idea to a plan, and on to a validated branch."""
