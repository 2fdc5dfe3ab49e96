"""The settings and their types."""
