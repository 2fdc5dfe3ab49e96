"""Lanes on other machines, through Ray."""
