"""The command line. A command's module is imported only when it is used, so that each starts quickly."""

from .app import main

__all__ = ["main"]
