"""Runs agents in tmux, watches them, and types for them."""

from .crew import Crew

__all__ = ["Crew"]
