"""Delivering each finished child's work, and summing up the run."""
