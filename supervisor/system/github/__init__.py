"""What the supervisor does with GitHub, through gh."""
