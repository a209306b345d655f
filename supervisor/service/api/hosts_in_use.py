"""The hosts where agents or containers may be left. `down` reads this, with or without a supervisor."""

import json
from collections.abc import Mapping

from ...system.files import write_atomically
from ..project.paths import Project

CLOSING = 45.0  # How long a supervisor that leaves may spend on them.


def hosts_in_use(project: Project) -> dict[str, str]:
    """Each with why `down` could not clear it, if that has been tried."""
    try:
        return dict(json.loads((project.state / "hosts.json").read_bytes()))
    except (OSError, ValueError):
        return {}


def note_hosts_in_use(project: Project, hosts: Mapping[str, str]) -> None:
    if hosts:
        write_atomically(project.state / "hosts.json", json.dumps(hosts).encode(), durable=True)
    else:
        (project.state / "hosts.json").unlink(missing_ok=True)
