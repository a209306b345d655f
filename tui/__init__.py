"""What the operator sees: commands and the console."""
