"""Counts what launches spend, whichever runner started them."""
