"""Turning whatever an agent left in a lane into a valid result. Start at `inspection.py`."""
