"""What the formats are read into, and how a list's order becomes blockers."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self
from unicodedata import normalize

from ...board.ticket import CLOSED, Status
from ...digraph import postorder
from ..common.statuses import MEANINGS, plain_status
from ..common.values import Malformed

# A list knows only done and not done. Any other status is a note of wavedeck's own, in these words.
NOTED: Mapping[Status, str] = {
    "backlog": "parked",
    "todo": "todo",
    "doing": "doing",
    "review": "review",
    "archived": "dropped",
}
NOTE_WORDS = ", ".join(NOTED.values())
SLUG_BYTES = 50


@dataclass(kw_only=True)
class ListPart:
    """What becomes one ticket."""

    key: str  # Its name within the list.
    title: str
    body: str = ""
    status: Status = "todo"
    priority: int | None = None
    stage: Hashable = None  # Neighbours with the same one may run side by side.
    needs: list[str] = field(default_factory=list)  # The keys that it is said to wait for.
    needs_only: bool = False  # Its place in the list holds it back no further.


class TaskList(ABC):
    """One version of a list's file. A fault that leaves nothing to read is raised as `Malformed`."""

    title = ""
    intro = ""  # What the file says to whoever does any part.
    name = ""  # If the file names itself.
    parts: Mapping[str, ListPart]  # By their keys, in the order in which they are to be done.

    def __init__(self, text: str) -> None:
        self.text = text
        self.errors: list[str] = []
        self.warnings: list[str] = []

    @abstractmethod
    def with_status(self, key: str, status: Status) -> str:
        """The text with a part's status changed, and every other character as it was."""

    @abstractmethod
    def differs_only_in(self, key: str, after: Self) -> bool:
        """Whether a later version leaves the other parts alone, and asks the same of this one."""

    @abstractmethod
    def merged(self, ours: Self, theirs: Self) -> str | None:
        """Joins two later versions, unless they disagree."""


def noted_status(word: str, fault: str) -> Status:
    status = MEANINGS.get(plain_status(word))
    if status is None or status not in NOTED:
        raise Malformed(fault)
    return status


def id_part(text: str) -> str:
    """Fit for a branch and a folder. It has no dot, since that parts a list's name from a part's."""
    word = re.sub(r"[^\w-]+", "-", normalize("NFC", text)).strip("-")
    return word.encode()[:SLUG_BYTES].decode(errors="ignore").rstrip("-")


def unique_keys(keys: Sequence[str]) -> Iterator[str]:
    """People do use a number twice. The second is `3-2`."""
    seen: Counter[str] = Counter()
    taken = set(map(str.casefold, keys))
    for key in keys:
        seen[folded := key.casefold()] += 1
        while seen[folded] > 1 and f"{folded}-{seen[folded]}" in taken:
            seen[folded] += 1
        yield key if seen[folded] == 1 else f"{key}-{seen[folded]}"


def blockers_of(parts: Mapping[str, ListPart]) -> dict[str, list[str]]:
    """Each part waits for the stage before it, and for what a closed part of that was waiting for."""
    blockers: dict[str, list[str]] = {}
    awaited: dict[str, list[str]] = {}  # The open parts that a part stands for.
    last: dict[str, None] = {}  # The parts that nothing waits for yet.
    before: list[str] = []
    stage: Hashable = None
    needs = {key: [other for other in part.needs if other in parts] for key, part in parts.items()}
    for part in map(parts.__getitem__, postorder(parts, needs)):  # A part comes after those that it needs.
        if not part.needs_only and (part.stage is None or part.stage != stage):
            before = [*last, *(other for key in last for other in awaited[key])]
            last = {}
        stage = None if part.needs_only else part.stage
        waits = blockers[part.key] = list(dict.fromkeys([*(() if part.needs_only else before), *part.needs]))
        is_open = part.status not in CLOSED
        behind = [] if is_open else [other for key in waits for other in awaited.get(key, ())]
        awaited[part.key] = [part.key] if is_open else list(dict.fromkeys(behind))
        for key in part.needs:
            last.pop(key, None)
        last[part.key] = None
    return blockers
