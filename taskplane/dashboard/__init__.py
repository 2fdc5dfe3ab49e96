"""The dashboard: a server on loopback, and the page that it serves."""
