"""Task folders: finding, parsing and writing PROMPT.md and STATUS.md."""
