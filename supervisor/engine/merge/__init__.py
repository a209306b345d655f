"""Gating candidates, and landing them by a merge or a pull request."""
