"""Finds out how a repository is tested, and whether it is fit for a run."""
