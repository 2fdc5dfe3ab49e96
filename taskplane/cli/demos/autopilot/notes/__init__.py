"""Short notes, kept as text files in one folder."""

SUFFIX = ".txt"
