"""What the console knows. Nothing here draws."""
