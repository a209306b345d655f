"""A `stop` or `down` that the store could not take. It stands until a supervisor has recorded it.

Each is an empty file, which even a full disk has room for.
"""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from ..project.paths import Project

NOT_KEPT = "This could not be written down anywhere, so a new supervisor would launch the work again."


def order_file(project: Project, ticket: str | None = None) -> Path:
    """For `stop` of the ticket, or else for `down`."""
    return project.state / (f"stop-{quote(ticket, safe='', errors='replace')}" if ticket else "stopped")


def leave_order(project: Project, ticket: str | None = None) -> bool:
    """Whether it will be found."""
    with suppress(OSError):
        order_file(project, ticket).touch()
    return os.path.exists(order_file(project, ticket))


def is_put_down(project: Project) -> bool:
    return os.path.exists(order_file(project))


def stopped_tickets(project: Project) -> list[str]:
    return [unquote(file.name.removeprefix("stop-")) for file in project.state.glob("stop-*")]
