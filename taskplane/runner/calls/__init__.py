"""Calling an agent: its prompt, its output, its limits and retries."""
