"""The command line. A command's module is imported only when it is used, so that each starts quickly."""

from .entry_point import main

__all__ = ["main"]
