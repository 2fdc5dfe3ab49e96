"""Following a batch in a terminal: the live view, the keyboard and questions."""
