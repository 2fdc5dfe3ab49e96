"""Reading and updating STATUS.md."""
