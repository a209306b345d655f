"""Python projects: what they declare, and the environment that each worktree gets."""
