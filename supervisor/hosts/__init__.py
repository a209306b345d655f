"""The outside world: tmux, git, gate processes, gh and notifications."""
