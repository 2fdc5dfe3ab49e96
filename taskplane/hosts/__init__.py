"""Where lanes run: in tmux on this machine, or on a Ray cluster."""
