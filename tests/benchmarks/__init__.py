"""`make bench`: the figures of docs/speed.md."""
