"""Writing new task folders."""
