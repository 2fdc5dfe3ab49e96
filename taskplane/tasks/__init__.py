"""Task folders: PROMPT.md, STATUS.md and discovery."""
