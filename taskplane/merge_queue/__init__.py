"""The merge queue's git work: staging, stacking and landing."""
