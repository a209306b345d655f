"""What the supervisor does with git."""
