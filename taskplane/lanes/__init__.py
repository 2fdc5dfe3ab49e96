"""The runner, and the host that keeps it in tmux."""
