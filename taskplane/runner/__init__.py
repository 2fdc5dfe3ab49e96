"""The process in each lane. It takes jobs from the engine and calls agents. Start at `main.py`."""
