"""Task Master: one JSON file of tags, each with numbered tasks and their subtasks."""

import contextlib
import os
import re
import time
from collections.abc import Collection, Iterator, Mapping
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
from .common.values import Malformed, decode, line, priority, sections
from .taskmaster_entries import TEXT, TaskEntry, entries_of, number_of, task_blockers

FILES = (".taskmaster/tasks/tasks.json", "tasks/tasks.json")
WORDS: Mapping[str, Status] = {
    "deferred": "backlog",
    "pending": "todo",
    "in-progress": "doing",
    "review": "review",
    "done": "done",
    "cancelled": "archived",
}
STALE_LOCK_SECONDS = 10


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
            return {entry.id for entry in entries_of(decode(content))}
        except Malformed:
            return set()

    def _load(self, path: str) -> Board:
        with errors_at(self._file):
            entries = entries_of(read_utf8(path, limits.BOARD_BYTES))
        check_count(len(entries), self._file)
        known = {entry.id for entry in entries}
        found = [item for each in entries if each.parent for item in self._found(each, each.parent, known)]
        for entry in (each for each in entries if not each.is_subtask):
            for index, row in enumerate(entry.rows, 1):
                if not number_of(row):
                    fault = f"{entry.holds} entry {index} of {entry.id} has no id. Add one"
                    found.append(broken_row(self._file, None, entry.id, fault))
        children = Board({item.id: item for item in found if isinstance(item, Ticket)}).children
        for tag in (entry for entry in entries if not entry.parent):
            name = str(tag.path[0] if tag.path else tag.id)
            status = status_from_children(children.get(tag.id, ()))
            found.append(Ticket(tag.id, f"Tag {name}", status, "epic", aliases=(name, f"tag:{name}")))
        return assemble(found)

    def _found(self, entry: TaskEntry, parent: TaskEntry, known: set[str]) -> list[Found]:
        try:
            body = sections(entry.row, TEXT)
            if entry.is_subtask:
                body += f"\n\n## Part of task {parent.id}: {line(parent.row, 'title')}"
            make = partial(
                Ticket,
                id=entry.id,
                title=line(entry.row, "title"),
                epic=parent.id,
                blocked_by=task_blockers(entry, parent, known),
                priority=priority(entry.row),
                body=body,
                source=self._file,
            )
            return with_mapped_status(self._vocabulary, line(entry.row, "status") or "pending", make)
        except Malformed as fault:
            return [broken_row(self._file, entry.id, parent.id, fault)]

    def text(self, ticket: Ticket) -> str:
        """A subtask is often one line, which makes sense only beside its task."""
        parent = self.read().tickets.get(ticket.epic or "")
        return f"{ticket.body}\n\n{parent.body}".strip() if parent else ticket.body

    def is_own_change(self, ticket: Ticket, path: str, before: ReadFile, after: ReadFile) -> bool:
        from .taskmaster_changes import TaskFile, is_only_noted

        with contextlib.suppress(Malformed):
            if path == self._file:
                was, now = (TaskFile(read(path) or b"") for read in (before, after))
                return is_only_noted(ticket.id, was, now, self._vocabulary)
        return False

    def merge(self, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        from .taskmaster_changes import TaskFile, merged_tasks

        with contextlib.suppress(Malformed, UnicodeEncodeError):
            if path == self._file and (text := merged_tasks(*map(TaskFile, (base, ours, theirs)))):
                return text.encode()
        return None

    def _with_status(self, ticket: Ticket, status: Status, content: bytes, read: ReadFile) -> Files:
        text = decode(content)
        entry = next((entry for entry in entries_of(text) if entry.id == ticket.id), None)
        word = entry and self._vocabulary.change(line(entry.row, "status") or "pending", status)
        if not entry or not word:
            return {}
        return {self._file: json_spans.with_member(text, entry.path, "status", word).encode()}

    def _new_ticket_files(self, new: NewTicket, board: Board) -> tuple[str, Files]:
        with errors_at(self._file):
            text = decode(self._read_file(self._file) or b'{\n  "master": {\n    "tasks": []\n  }\n}')
            entries = entries_of(text)
        holder = next((n for n in entries if n.id == new.epic or not (new.epic or n.prefix)), None)
        if holder is None or holder.is_subtask:
            raise Refusal("In Task Master only a tag or a task can hold tickets. Choose one as the epic.")
        siblings = [number_of(child.row).rpartition(".")[2] for child in holder.children()]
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


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,15}", text))
