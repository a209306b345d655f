"""Python projects: what they declare, and the environment that each work folder gets."""
