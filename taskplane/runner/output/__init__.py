"""An attempt's transcript, and the live output in its tmux pane."""
