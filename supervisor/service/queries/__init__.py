"""Answers what clients ask, from a running supervisor or from its store."""
