"""The process in a lane, which takes jobs and calls agents."""
