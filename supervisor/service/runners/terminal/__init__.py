"""Runs agents in tmux, reads their screens, and types for them."""
