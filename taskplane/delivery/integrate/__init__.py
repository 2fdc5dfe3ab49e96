"""Merging an orch branch into the user's branch."""
