"""tk: Markdown tickets in `.tickets/`, with `parent` and `deps`."""

import os
import re
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import count

from ..board.ticket import Board, Status
from .common import front_matter
from .common.protocol import Files, NewTicket
from .markdown import KEYS, MarkdownTracker

# tk lists only `open` and `in_progress` as ready, so it leaves a ticket with one of our other words alone.
WORDS: Mapping[str, Status] = {
    "open": "todo",
    "in_progress": "doing",
    "closed": "done",
    "backlog": "backlog",
    "review": "review",
    "archived": "archived",
}


class TkTracker(MarkdownTracker):
    kind = "tk"
    folder = ".tickets"
    keys = KEYS | {"parent": "epic", "deps": "blocked_by"}
    words = WORDS

    def _new_ticket_files(self, new: NewTicket, board: Board) -> tuple[str, Files]:
        """As tk makes them. It reads a value as it stands, so none is quoted."""
        prefixes = [name.rpartition("-")[0] for name in (new.epic or "", *board.tickets)]
        initials = "".join(word[0] for word in re.findall(r"[a-z0-9]+", self.root.name.lower()))
        prefix = next(filter(re.compile(r"\w[\w-]*").fullmatch, prefixes), initials or "t")
        names = (f"{prefix}-{secrets.token_hex(2)}" for _ in count())
        name = next(n for n in names if not board.find(n) and not os.path.lexists(self.location / f"{n}.md"))
        fields = [
            f"id: {name}",
            f"status: {self.vocabulary.spelling('todo')}",
            f"deps: [{', '.join(new.blocked_by)}]",
            "links: []",
            f"created: {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            f"type: {front_matter.yaml_value(new.type)}",
            "priority: 2",
            *([f"parent: {new.epic}"] if new.epic else []),
        ]
        text = "\n".join(["---", *fields, "---", f"# {new.title}", "", new.body, ""])
        return name, {self._source(self.location / f"{name}.md"): text.encode()}
