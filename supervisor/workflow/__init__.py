"""The workflow language: DOT to graph, validation, and choosing the next step."""
