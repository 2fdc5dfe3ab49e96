"""Parsing the failed tests out of what test runners print, without any flag, plugin or variable."""
