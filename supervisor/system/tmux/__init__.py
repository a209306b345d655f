"""The private tmux server that holds the agents."""
