"""Coding agents behind one protocol, and the prompts that they get."""
