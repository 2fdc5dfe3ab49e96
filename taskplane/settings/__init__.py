"""Configuration and the project's layout."""
