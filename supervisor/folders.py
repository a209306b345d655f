"""The names of wavedeck's folders, relative to a checkout. `system.git.places` says where they really lie."""

WORKTREES = ".worktrees"
GATES = f"{WORKTREES}/.gates"
REVIEWS = f"{WORKTREES}/.review"
EXCHANGE = ".wavedeck-agent"  # In each worktree: an agent's prompt, hooks and report.
LINKED = f"{EXCHANGE}/linked"  # Copies of the files outside the checkout that copied links lead to.

# The variable that tells a worktree where the operator's own environment is, to make one like it.
OPERATORS_VENV = "WAVEDECK_OPERATORS_VENV"
