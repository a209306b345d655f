"""A scratch repository with an epic, and scripted stand-ins for the agents that do it."""

from .repository import EPIC, create_demo, isolated
from .stand_in_operator import standing_in

__all__ = ["EPIC", "create_demo", "isolated", "standing_in"]
