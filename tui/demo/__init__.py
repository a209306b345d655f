"""A scratch repository with an epic, and scripted stand-ins for the agents that do it."""

from .repository import EPIC, create_demo, isolated

__all__ = ["EPIC", "create_demo", "isolated"]
