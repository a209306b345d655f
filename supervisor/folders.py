"""The folders that wavedeck makes in a checkout, relative to its root."""

WORKTREES = ".worktrees"
GATES = f"{WORKTREES}/.gates"
REVIEWS = f"{WORKTREES}/.review"
EXCHANGE = ".wavedeck-agent"  # In each worktree: an agent's prompt, hooks and report.
