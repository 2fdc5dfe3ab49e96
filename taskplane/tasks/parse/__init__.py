"""Parsing PROMPT.md."""
