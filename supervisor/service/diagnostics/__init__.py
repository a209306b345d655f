"""Whether a repository is fit for a run."""
