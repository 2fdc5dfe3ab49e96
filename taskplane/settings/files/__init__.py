"""Reading and editing settings files."""
