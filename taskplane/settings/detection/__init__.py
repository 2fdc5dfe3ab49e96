"""Detecting a project's build, lint and test commands."""
