"""yoi: a folder a ticket, with its thread and relations beside it. An objective is an epic."""

import contextlib
import fcntl
import json
import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path

from ..board.ticket import Board, Problem, Status, Ticket
from ..errors import Refusal
from ..settings import TrackerSettings
from .common import front_matter
from .common.assembly import Found, assemble, id_of, with_mapped_status
from .common.board_files import ParsedFiles, check_count, entries_in, errors_at, read_utf8, wait_for_lock
from .common.file_tracker import FileTracker
from .common.notes import only_adds_notes
from .common.protocol import Files, NewTicket, ReadFile
from .common.statuses import Vocabulary, plain_status
from .common.values import Malformed, decode, line, names, own_ticket, parse_object, records

TICKET_WORDS: Mapping[str, Status] = {
    "planning": "backlog",
    "ready": "todo",
    "inprogress": "doing",
    "done": "done",
}
OBJECTIVE_WORDS: Mapping[str, Status] = {
    "paused": "backlog",
    "active": "todo",
    "done": "done",
    "archived": "archived",
}
KEYS = {key: key for key in ("title", "state", "attention_required", "linked_tickets", "priority")}
OBJECTIVE_BODY = (
    "## Goal\n\n{}\n\n## Motivation / background\n\n## Strategy / design direction\n\n"
    "## Success criteria / exit conditions\n\n## Decision context"
)
EVENT = re.compile(r"^<!-- event: (\w+).*-->[ \t]*$", re.MULTILINE)
ROUTINE = ("create", "state_changed")  # Events that tell an agent nothing.
NO_RELATIONS = "it must hold an object with a list of relations. Correct it"
LOCK = ".ticket-backend.lock"
CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

Item = tuple[list[Found], tuple[str, ...]]  # With an objective's tickets.
Waits = list[tuple[str, str]]  # A ticket, and what it waits for.


class YoiTracker(FileTracker):
    kind = "yoi"

    def __init__(self, root: Path, settings: TrackerSettings) -> None:
        given = Path(settings.path or ".yoi")
        super().__init__(root, given.parent if given.name == "tickets" else given)
        self._tickets, self._objectives = self.location / "tickets", self.location / "objectives"
        self._ticket_words = Vocabulary(TICKET_WORDS, settings.statuses)
        self._objective_words = Vocabulary(OBJECTIVE_WORDS, {})
        self._items, self._relations = ParsedFiles(self._load_item), ParsedFiles(self._load_relations)

    @property
    def paths(self) -> Sequence[Path]:
        return [self._tickets, self._objectives] if super().paths else []

    def read(self, wanted: Collection[str] = ()) -> Board:
        tickets, objectives = (
            [entry.path for entry in entries_in(str(folder)) if entry.is_dir()]
            for folder in (self._tickets, self._objectives)
        )
        check_count(len(tickets), self._source(self._tickets))
        items = self._items.get([f"{folder}/item.md" for folder in (*tickets, *objectives)])
        relations = self._relations.get([f"{folder}/artifacts/relations.json" for folder in tickets])
        everything: list[Found] = []
        epics: dict[str, list[str]] = {}
        for found, linked in items:
            everything += found
            for ticket in linked:
                epics.setdefault(ticket, []).extend(item.id for item in found if isinstance(item, Ticket))
        everything += (waits for waits in relations if isinstance(waits, Problem))
        blockers: dict[str, dict[str, None]] = {}
        for ticket, blocker in chain.from_iterable(waits for waits in relations if isinstance(waits, list)):
            blockers.setdefault(ticket, {})[blocker] = None
        present = {id_of(item).upper() for item in everything}
        for ticket in sorted(epics.keys() - present):
            message = f"The objective {epics[ticket][0]} links to {ticket}, which is missing. Unlink it."
            everything.append(Problem(message, ticket, epic_known=True))
        return assemble(chain.from_iterable(_linked(item, epics, blockers) for item in everything))

    def _is_objective(self, source: str) -> bool:
        return source.split("/")[-3:-2] == ["objectives"]

    def _words(self, source: str) -> Vocabulary:
        return self._objective_words if self._is_objective(source) else self._ticket_words

    def _load_item(self, path: str) -> Item:
        return self._item(self._source(path), partial(read_utf8, path))

    def _item(self, source: str, text: Callable[[], str]) -> Item:
        ticket = source.split("/")[-2]
        try:
            fields, _, body = front_matter.parse_front_matter(text(), KEYS)
            is_objective = self._is_objective(source)
            make = partial(own_ticket(fields, ticket, body, source), type="epic" if is_objective else "")
            linked = tuple(map(str.upper, names(fields, "linked_tickets"))) if is_objective else ()
            return with_mapped_status(self._words(source), line(fields, "state"), make), linked
        except Malformed as fault:
            return [Problem(f"{source}: {fault}.", ticket, epic_known=True)], ()

    def _load_relations(self, path: str) -> Waits | Problem:
        """Only one direction of a relation is stored, on either ticket."""
        ticket, waits = path.split("/")[-3].upper(), []
        try:
            document = parse_object(read_utf8(path), NO_RELATIONS)
            for relation in records(document, "relations"):
                kind, target = line(relation, "kind").lower(), line(relation, "target").upper()
                if target and kind in ("depends_on", "blocks"):
                    waits.append((ticket, target) if kind == "depends_on" else (target, ticket))
        except Malformed as fault:
            return Problem(f"{self._source(path)}: {fault}.", ticket, epic_known=True)
        return waits

    def text(self, ticket: Ticket) -> str:
        """Decisions in the thread often change what the item asks for."""
        thread = (self._read_file(_beside(ticket.source, "thread.md")) or b"").decode("utf-8-sig", "replace")
        _, *parts = EVENT.split(thread.replace("\r\n", "\n"))
        events = (text for kind, text in zip(parts[::2], parts[1::2], strict=True) if kind not in ROUTINE)
        said = [text.strip().removesuffix("---").strip() for text in events]
        return "\n\n".join([ticket.body, *(["# Thread, oldest first", *said] if said else [])])

    def records_of(self, ticket: Ticket) -> Collection[str]:
        beside = (_beside(ticket.source, name) for name in ("item.md", "thread.md", "resolution.md"))
        return (*beside, self._source(self._tickets / LOCK))

    def is_own_change(self, ticket: Ticket, path: str, before: ReadFile, after: ReadFile) -> bool:
        """Its folder may gain files and its thread events, but its relations order other tickets too."""
        is_inside = path.startswith(_beside(ticket.source, "")) and not path.endswith("/relations.json")
        if not (is_inside or path == self._source(self._tickets / LOCK)) or (now := after(path)) is None:
            return False
        was = before(path) or b""
        if path != ticket.source:
            return now.startswith(was.rstrip())
        (old, *_), (new, *faults) = (self._item(path, partial(decode, each))[0] for each in (was, now))
        return (
            isinstance(old, Ticket) and isinstance(new, Ticket) and not faults and only_adds_notes(old, new)
        )

    def merge(self, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        """Events that both sides have added to a thread."""
        is_thread = path.endswith("/thread.md") and (self.root / path).is_relative_to(self._tickets)
        is_added_to = ours.startswith(base) and theirs.startswith(base)
        return ours + theirs[len(base) :] if is_thread and is_added_to else None

    def _with_status(self, ticket: Ticket, status: Status, content: bytes, read: ReadFile) -> Files:
        text = decode(content)
        old = line(front_matter.parse_front_matter(text, KEYS)[0], "state")
        if not (word := self._words(ticket.source).change(old, status)):
            return {}
        files = {ticket.source: front_matter.with_value(text, "state", word).encode()}
        if not self._is_objective(ticket.source):
            path = _beside(ticket.source, "thread.md")
            change = f"from: {plain_status(old) or 'unknown'} to: {word} reason: wavedeck field: state "
            files[path] = _with_event(
                read(path) or b"", "state_changed", change, "State changed", f"Now {word}."
            )
        return files

    def _new_ticket_files(self, new: NewTicket, board: Board) -> tuple[str, Files]:
        is_objective = new.type == "epic"
        if new.epic and (is_objective or not self._is_objective(board.tickets[new.epic].source)):
            raise Refusal("In yoi only an objective can be an epic, and it holds only tickets. Choose one.")
        home = self._objectives if is_objective else self._tickets
        ids = map(_record_id, count(time.time_ns() // 1_000_000))
        made = next(name for name in ids if name not in board.tickets and not os.path.lexists(home / name))
        item = self._source(home / made / "item.md")
        state = self._words(item).spelling("todo")
        fields = {"title": new.title, "state": state, "created_at": _now(), "updated_at": _now()}
        if is_objective:
            body = OBJECTIVE_BODY.format(new.body)
            return made, {item: front_matter.document({**fields, "linked_tickets": []}, body)}
        thread = _with_event(b"", "create", "", "Created", "Created by wavedeck.")
        files = {_beside(item, "thread.md"): thread}
        if new.blocked_by:
            files[_beside(item, "artifacts/relations.json")] = _relations(made, new.blocked_by)
        else:
            files[_beside(item, "artifacts/.gitkeep")] = b""  # yoi's doctor requires the folder.
        files[item] = front_matter.document(fields, new.body)
        if new.epic:
            source = board.tickets[new.epic].source
            with errors_at(source):
                text = decode(self._read_file(source) or b"")
                linked = [*names(front_matter.parse_front_matter(text, KEYS)[0], "linked_tickets"), made]
                files[source] = front_matter.with_value(text, "linked_tickets", linked).encode()
        return made, files

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """yoi makes the lock file on its first write. Making it here would leave an untracked file."""
        path = self._tickets / LOCK
        with contextlib.ExitStack() as stack:
            if path.is_file():
                with errors_at(self._source(path)):
                    lock = stack.enter_context(path.open("rb"))
                wait_for_lock(lambda: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB), self._source(path))
            yield


def _linked(
    item: Found, epics: Mapping[str, list[str]], blockers: Mapping[str, Collection[str]]
) -> list[Found]:
    name = id_of(item).upper()
    above, before = epics.get(name, []), tuple(blockers.get(name, ()))
    if isinstance(item, Problem):
        return [replace(item, epic=epic) for epic in above] or [item]
    if not (above or before):
        return [item]
    return [replace(item, epic=above[0] if above else None, other_epics=tuple(above[1:]), blocked_by=before)]


def _beside(source: str, name: str) -> str:
    return f"{source.rpartition('/')[0]}/{name}"


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _record_id(milliseconds: int) -> str:
    return "".join(CROCKFORD[milliseconds >> shift & 31] for shift in range(60, -1, -5))


def _with_event(thread: bytes, kind: str, attributes: str, heading: str, body: str) -> bytes:
    gap = "" if not thread else "\n" if thread.endswith(b"\n") else "\n\n"
    marker = f"<!-- event: {kind} author: wavedeck at: {_now()} {attributes}-->"
    event = f"{gap}{marker}\n\n## {heading}\n\n{body}\n\n---\n"
    return thread + event.replace("\n", "\r\n" if b"\r\n" in thread else "\n").encode()


def _relations(ticket: str, blockers: Sequence[str]) -> bytes:
    made = {"author": "wavedeck", "at": _now()}
    relations = [{"ticket_id": ticket, "kind": "depends_on", "target": other, **made} for other in blockers]
    return json.dumps({"version": 1, "relations": relations}, indent=2).encode() + b"\n"
