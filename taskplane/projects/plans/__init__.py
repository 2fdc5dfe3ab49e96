"""Getting a plan from the planner, checking it, and turning it into task folders."""
