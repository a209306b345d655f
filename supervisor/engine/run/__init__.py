"""A run's way through its workflow, from its first step to its end."""
