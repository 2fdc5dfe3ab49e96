"""Errors and warnings in a project's code, from its type checkers or from language servers."""
