"""What the console knows, and the actions that change only that. Nothing here draws."""
