"""The SQLite store of events."""
