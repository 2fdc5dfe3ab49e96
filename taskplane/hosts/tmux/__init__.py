"""Lanes in tmux sessions on this machine."""
