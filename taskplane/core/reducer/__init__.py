"""How each event changes the state. Start at `apply.py`; the other modules mirror those of `core/events/`."""
