"""wavedeck's own tracker: a folder of Markdown files with front matter."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import chain, count
from pathlib import Path

from ..board.ticket import Board
from ..errors import closest
from ..settings import TrackerSettings
from .common import front_matter
from .common.assembly import Found, assemble, unknown_priority, warning, with_mapped_status
from .common.board_files import check_count, entries_in
from .common.protocol import Files, NewTicket
from .common.statuses import OWN_WORDS, Vocabulary
from .common.ticket_files import TicketFiles, is_ticket_file
from .common.values import Fields, line, own_ticket

SCHEDULING = ("status", "epic", "blocked_by", "conflicts_with", "scope", "attention_required", "priority")
KEYS = {key: key for key in ("id", "title", "type", "agent", "model", "template", *SCHEDULING)}
KEYS |= {"depends_on": "blocked_by", "dependencies": "blocked_by"}
# Other trackers' words. They are not read, since a board may mean something else by them.
SYNONYMS = dict.fromkeys(("parent", "parent_id", "epic_id", "part_of"), "epic")
SYNONYMS |= dict.fromkeys(("blockers", "depends", "deps", "needs", "requires", "after"), "blocked_by")
SYNONYMS |= {"state": "status"}
NUMBERED = re.compile(r"([\w-]*?[^\d]|)([0-9]{1,18})")
STRAY_LINK = "it links to a file that is missing or outside the repository. Put the file itself here"
HEADING = re.compile(r"# +(.+)")


class MarkdownTracker(TicketFiles):
    kind = "markdown"
    folder = "tickets"
    keys = KEYS
    words = OWN_WORDS

    def __init__(self, root: Path, settings: TrackerSettings) -> None:
        super().__init__(root, Path(settings.path or self.folder))
        self.vocabulary = Vocabulary(self.words, settings.statuses)

    def read(self, wanted: Collection[str] = ()) -> Board:
        folders, paths, strays = [str(self.location)], [], []
        for folder in folders:
            for entry in entries_in(folder):
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif not is_ticket_file(entry.name):
                    continue
                elif not entry.is_symlink():
                    paths.append(entry.path)
                elif (target := Path(os.path.realpath(entry))).exists() and self._is_ours(target):
                    paths.append(str(target))
                else:
                    strays.append(self._salvage(entry.path, STRAY_LINK))
            check_count(len(paths), self._source(self.location))
        return assemble(chain(*self._files.get(paths), strays))

    def _is_ours(self, path: Path) -> bool:
        return path.is_relative_to(self.root) or path.is_relative_to(self.location)

    def _parse(self, text: str, source: str, stem: str) -> list[Found]:
        fields, others, body = front_matter.parse_front_matter(text, self.keys)
        if "title" not in fields and (heading := HEADING.match(body)):
            fields["title"] = heading[1]
        make = own_ticket(fields, line(fields, "id") or stem, body, source)
        found = with_mapped_status(self.vocabulary, line(fields, "status") or "todo", make)
        found += unknown_priority(fields, found[0])
        return [*found, *_misspellings(others, fields, source)] if others else found

    def _new_ticket_files(self, new: NewTicket, board: Board) -> tuple[str, Files]:
        epic = board.tickets[new.epic] if new.epic else None
        folder = (self.root / epic.source).parent if epic and epic.source else self.location
        free = next(n for n in _next_ids(board, new.epic) if not os.path.lexists(folder / f"{n}.md"))
        fields: dict[str, front_matter.Value] = {
            "id": free,
            "title": new.title,
            "status": self.vocabulary.spelling("todo"),
            "type": new.type,
            "epic": new.epic,
            "blocked_by": list(new.blocked_by),
        }
        return free, {self._source(folder / f"{free}.md"): front_matter.document(fields, new.body)}


def _misspellings(keys: list[str], fields: Fields, source: str) -> Iterator[Found]:
    for key in keys[:100]:
        if (meant := _nearest_key(key)) and meant not in fields:
            yield warning(f"{source}: the key {key} is not read. Did you mean {meant}?")


@lru_cache(maxsize=1024)
def _nearest_key(key: str) -> str | None:
    return SYNONYMS.get(key) or next(iter(closest(key, SCHEDULING, cutoff=0.82)), None)


def _next_ids(board: Board, epic: str | None) -> Iterator[str]:
    """Continues the numbering of the epic's tickets, or else the board's most common one."""
    taken = [*board.tickets, *(problem.ticket or "" for problem in board.problems)]
    numbered = [match.groups() for match in map(NUMBERED.fullmatch, taken) if match]
    family = [*(child.id for child in board.children.get(epic or "", ())), epic or ""]
    near = [match[1] for match in map(NUMBERED.fullmatch, family) if match]
    prefixes = Counter(near or [prefix for prefix, _ in numbered] or ["T-"])
    prefix = prefixes.most_common(1)[0][0]
    last = max(
        (digits for other, digits in numbered if other.lower() == prefix.lower()), key=int, default="0"
    )
    return (f"{prefix}{number:0{len(last)}}" for number in count(int(last) + 1))
