"""The pure core: events in, decisions and actions out."""
