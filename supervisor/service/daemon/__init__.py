"""The running supervisor."""
