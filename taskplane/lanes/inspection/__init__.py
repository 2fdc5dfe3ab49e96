"""Turning whatever an agent left in a lane into a well-formed result. `inspect.py` has the order of steps."""
