"""The tags, tasks and subtasks in Task Master's file, each with its id and its place."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from .common.values import Fields, names, parse_object

TEXT = {
    "description": "",
    "details": "Details",
    "acceptanceCriteria": "Acceptance criteria",
    "testStrategy": "Test strategy",
}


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
            if isinstance(row, dict) and (number := number_of(row)):
                path = (*self.path, self.holds, index)
                yield TaskEntry(self.child_id(number), row, path, self, self.prefix)


def entries_of(text: str) -> list[TaskEntry]:
    """Numbers are unique only within a tag, so each tag but `master` puts its name before them."""
    document = parse_object(text, "it must hold an object of tags, each with its tasks. Correct it")
    entries = [TaskEntry("master", document, (), None, "")] if isinstance(document.get("tasks"), list) else []
    tags = {name: tag for name, tag in document.items() if isinstance(tag, dict) and "tasks" in tag}
    if entries and "master" in tags:
        entries = []  # Left over from before the file had tags.
    bare = None if entries else "master" if "master" in tags else next(iter(tags), None)
    for name, tag in tags.items():
        word = re.sub(r"[^\w-]+", "-", name if name[:1].isalpha() else f"tag-{name}")
        entries.append(TaskEntry(word, tag, (name,), None, "" if name == bare else f"{word}-"))
    for entry in entries:
        if not entry.is_subtask:
            entries.extend(entry.children())
    return entries


def task_blockers(entry: TaskEntry, parent: TaskEntry, known: Container[str]) -> tuple[str, ...]:
    """In a subtask a bare number is a sibling if there is one, and else a task."""
    blockers = []
    for number in names(entry.row, "dependencies"):
        near, far = parent.child_id(number), entry.prefix + number
        is_near = near in known and near != entry.id
        blockers.append(far if not is_near and (far in known or "." in number) else near)
    return tuple(blocker for blocker in dict.fromkeys(blockers) if blocker != parent.id)


def number_of(row: object) -> str:
    number = row.get("id") if isinstance(row, dict) else None
    return number.strip() if isinstance(number, str) and number.isprintable() else ""
