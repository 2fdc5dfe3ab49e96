"""The store of events, and its views."""
