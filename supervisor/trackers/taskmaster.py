"""Task Master: one JSON file of tags, each with numbered tasks and their subtasks."""

import contextlib
import os
import re
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..board.ticket import Board, Status, Ticket
from ..errors import Refusal
from ..settings import TrackerSettings
from .common import json_spans, limits
from .common.assembly import Found, assemble, broken_row, status_from_children, with_mapped_status
from .common.board_files import ParsedFiles, check_count, errors_at, read_utf8, wait_for_lock
from .common.file_tracker import FileTracker
from .common.protocol import Files, NewTicket, ReadFile
from .common.statuses import Vocabulary
from .common.values import Fields, Malformed, decode, line, names, parse_object, priority, sections

FILES = (".taskmaster/tasks/tasks.json", "tasks/tasks.json")
WORDS: Mapping[str, Status] = {
    "deferred": "backlog",
    "pending": "todo",
    "in-progress": "doing",
    "review": "review",
    "done": "done",
    "cancelled": "archived",
}
TEXT = {
    "description": "",
    "details": "Details",
    "acceptanceCriteria": "Acceptance criteria",
    "testStrategy": "Test strategy",
}
STALE_LOCK_SECONDS = 10


@dataclass(frozen=True, slots=True)
class TaskEntry:
    """A tag, a task or a subtask, and its place in the file."""

    id: str
    row: Fields
    path: tuple[str | int, ...]
    parent: "TaskEntry | None"
    prefix: str  # What comes before a task's number in its id.

    @property
    def holds(self) -> str:
        return "subtasks" if self.parent else "tasks"

    @property
    def is_subtask(self) -> bool:
        return bool(self.parent and self.parent.parent)

    def child_id(self, number: str) -> str:
        """A subtask's number is sometimes written with its task's before it."""
        whole = self.prefix + number
        return whole if not self.parent or whole.startswith(f"{self.id}.") else f"{self.id}.{number}"

    @property
    def rows(self) -> list[object]:
        rows = self.row.get(self.holds) or []
        return rows if isinstance(rows, list) else [rows]

    def children(self) -> Iterator["TaskEntry"]:
        for index, row in enumerate(self.rows):
            if isinstance(row, dict) and (number := _number(row)):
                path = (*self.path, self.holds, index)
                yield TaskEntry(self.child_id(number), row, path, self, self.prefix)


class TaskMasterTracker(FileTracker):
    kind = "taskmaster"

    def __init__(self, root: Path, settings: TrackerSettings) -> None:
        given = settings.path
        places = (given, f"{given}/tasks.json", f"{given}/tasks/tasks.json") if given else FILES
        super().__init__(root, Path(next((p for p in places if (root / p).is_file()), places[0])))
        self._file = self.shared_file = self._source(self.location)
        self._vocabulary = Vocabulary(WORDS, settings.statuses)
        self._parsed = ParsedFiles(self._load)

    def read(self, wanted: Collection[str] = ()) -> Board:
        return next(iter(self._parsed.get([str(self.location)])), Board())

    def ids_in(self, content: bytes) -> set[str]:
        try:
            return {node.id for node in _nodes(decode(content))}
        except Malformed:
            return set()

    def _load(self, path: str) -> Board:
        with errors_at(self._file):
            nodes = _nodes(read_utf8(path, limits.BOARD_BYTES))
        check_count(len(nodes), self._file)
        known = {node.id for node in nodes}
        found = [item for node in nodes if node.parent for item in self._found(node, node.parent, known)]
        for node in (node for node in nodes if not node.is_subtask):
            for index, row in enumerate(node.rows, 1):
                if not _number(row):
                    fault = f"{node.holds} entry {index} of {node.id} has no id. Add one"
                    found.append(broken_row(self._file, None, node.id, fault))
        children = Board({item.id: item for item in found if isinstance(item, Ticket)}).children
        for tag in (node for node in nodes if not node.parent):
            name = str(tag.path[0] if tag.path else tag.id)
            status = status_from_children(children.get(tag.id, ()))
            found.append(Ticket(tag.id, f"Tag {name}", status, "epic", aliases=(name, f"tag:{name}")))
        return assemble(found)

    def _found(self, node: TaskEntry, parent: TaskEntry, known: set[str]) -> list[Found]:
        try:
            body = sections(node.row, TEXT)
            if node.is_subtask:
                body += f"\n\n## Part of task {parent.id}: {line(parent.row, 'title')}"
            make = partial(
                Ticket,
                id=node.id,
                title=line(node.row, "title"),
                epic=parent.id,
                blocked_by=_blockers(node, parent, known),
                priority=priority(node.row),
                body=body,
                source=self._file,
            )
            return with_mapped_status(self._vocabulary, line(node.row, "status") or "pending", make)
        except Malformed as fault:
            return [broken_row(self._file, node.id, parent.id, fault)]

    def text(self, ticket: Ticket) -> str:
        """A subtask is often one line, which makes sense only beside its task."""
        parent = self.read().tickets.get(ticket.epic or "")
        return f"{ticket.body}\n\n{parent.body}".strip() if parent else ticket.body

    def _with_status(self, ticket: Ticket, status: Status, content: bytes, read: ReadFile) -> Files:
        text = decode(content)
        node = next((node for node in _nodes(text) if node.id == ticket.id), None)
        word = node and self._vocabulary.change(line(node.row, "status") or "pending", status)
        if not node or not word:
            return {}
        return {self._file: json_spans.with_member(text, node.path, "status", word).encode()}

    def _new_ticket_files(self, new: NewTicket, board: Board) -> tuple[str, Files]:
        with errors_at(self._file):
            text = decode(self._read_file(self._file) or b'{\n  "master": {\n    "tasks": []\n  }\n}')
            nodes = _nodes(text)
        holder = next((n for n in nodes if n.id == new.epic or not (new.epic or n.prefix)), None)
        if holder is None or holder.is_subtask:
            raise Refusal("In Task Master only a tag or a task can hold tickets. Choose one as the epic.")
        siblings = [_number(child.row).rpartition(".")[2] for child in holder.children()]
        number = 1 + max((int(sibling) for sibling in siblings if _is_number(sibling)), default=0)
        blockers = [blocker.removeprefix(holder.prefix) for blocker in new.blocked_by]
        row = {
            "id": number,
            "title": new.title,
            "description": new.title,
            "details": new.body,
            "testStrategy": "",
            "status": self._vocabulary.spelling("todo"),
            "dependencies": [int(blocker) if _is_number(blocker) else blocker for blocker in blockers],
            **({} if holder.parent else {"priority": "medium", "subtasks": []}),
        }
        if isinstance(holder.row.get(holder.holds), list):
            text = json_spans.with_item(text, (*holder.path, holder.holds), row)
        else:
            text = json_spans.with_member(text, holder.path, holder.holds, [row])
        return holder.child_id(str(number)), {self._file: text.encode()}

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Task Master's own lock is a folder beside the file, and lapses when it is not refreshed."""
        lock = Path(f"{self.location}.lock")

        def take() -> None:
            with contextlib.suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime > STALE_LOCK_SECONDS:
                    (os.rmdir if lock.is_dir() else os.unlink)(lock)
            lock.mkdir(parents=True)

        wait_for_lock(take, self._source(lock))
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                lock.rmdir()


def _nodes(text: str) -> list[TaskEntry]:
    """Numbers are unique only within a tag, so each tag but `master` puts its name before them."""
    document = parse_object(text, "it must hold an object of tags, each with its tasks. Correct it")
    nodes = [TaskEntry("master", document, (), None, "")] if isinstance(document.get("tasks"), list) else []
    tags = {name: tag for name, tag in document.items() if isinstance(tag, dict) and "tasks" in tag}
    if nodes and "master" in tags:
        nodes = []  # Left over from before the file had tags.
    bare = None if nodes else "master" if "master" in tags else next(iter(tags), None)
    for name, tag in tags.items():
        word = re.sub(r"[^\w-]+", "-", name if name[:1].isalpha() else f"tag-{name}")
        nodes.append(TaskEntry(word, tag, (name,), None, "" if name == bare else f"{word}-"))
    for node in nodes:
        if not node.is_subtask:
            nodes.extend(node.children())
    return nodes


def _blockers(node: TaskEntry, parent: TaskEntry, known: set[str]) -> tuple[str, ...]:
    """In a subtask a bare number is a sibling if there is one, and else a task."""
    blockers = []
    for number in names(node.row, "dependencies"):
        near, far = parent.child_id(number), node.prefix + number
        is_near = near in known and near != node.id
        blockers.append(far if not is_near and (far in known or "." in number) else near)
    return tuple(blocker for blocker in dict.fromkeys(blockers) if blocker != parent.id)


def _number(row: object) -> str:
    number = row.get("id") if isinstance(row, dict) else None
    return number.strip() if isinstance(number, str) and number.isprintable() else ""


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,15}", text))
