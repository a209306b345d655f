"""Commands and headless output."""
