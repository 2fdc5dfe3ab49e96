"""Runs whose spec has a child for each of several repositories: their models, and their rules."""
