"""What the operator has looked at, and when they were last here. Cheap to import.

Clients write these files themselves, since looking starts no supervisor. Losing one loses no decision.
"""

import json
import time
from contextlib import suppress
from pathlib import Path

from ...system.files import write_atomically
from ..project.paths import Project
from .views import ChangeView

LOOKS_KEPT = 10
LONG_ABSENCE = 2 * 3600


def note_visit(project: Project) -> None:
    """The operator is here now."""
    with suppress(OSError):
        (project.state / "visited").touch()


def last_visit(project: Project) -> float | None:
    try:
        return (project.state / "visited").stat().st_mtime
    except OSError:
        return None


def long_absence(project: Project) -> float | None:
    """When the operator was last here, if that is long ago. `summary` says what has happened since."""
    visit = last_visit(project)
    return visit if visit and time.time() - visit > LONG_ABSENCE else None


def note_look(project: Project, ticket: str, change: ChangeView | None) -> None:
    """The operator has been shown the ticket's change."""
    if change:
        earlier = [look for look in looks_at(project, ticket) if look[1] != change["new"]]
        looks = [(time.time(), change["new"]), *earlier][:LOOKS_KEPT]
        with suppress(OSError):
            (file := _file(project, ticket)).parent.mkdir(exist_ok=True)
            write_atomically(file, json.dumps(looks).encode())


def looks_at(project: Project, ticket: str) -> list[tuple[float, str]]:
    """When, and at which commit. The newest is first."""
    try:
        return [(float(at), str(commit)) for at, commit in json.loads(_file(project, ticket).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []


def _file(project: Project, ticket: str) -> Path:
    from urllib.parse import quote

    return project.state / "looks" / f"{quote(ticket, safe='', errors='replace')}.json"
