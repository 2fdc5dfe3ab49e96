"""Confining agents, and the commands that run what they wrote."""
