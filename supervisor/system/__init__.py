"""The operating system and its programs: git, tmux, gh, processes and files."""
