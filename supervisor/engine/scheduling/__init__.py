"""Which tickets start, and when."""
