"""The ids under which task lists have run. Another list of the same name must not change them."""

import json

from ...board.ticket import Ticket
from ...system.files import write_atomically
from ...trackers.common.protocol import KeptIds
from .paths import Project

FILE = "list-ids.json"


def kept_ids(project: Project) -> KeptIds:
    try:
        found = json.loads((project.state / FILE).read_bytes())
        return {source: (epic, prefix) for source, (epic, prefix) in found.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def keep_ids_of(project: Project, part: Ticket) -> None:
    kept, ids = kept_ids(project), (part.epic, part.id.partition(".")[0])
    if kept.get(part.source) != ids:
        # A list that was away when this one took its name comes back under another.
        others = {source: theirs for source, theirs in kept.items() if set(theirs).isdisjoint(ids)}
        write_atomically(project.state / FILE, json.dumps({**others, part.source: ids}).encode())
