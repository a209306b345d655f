"""Compares and merges versions of Task Master's file by what they say, since its program rewrites it all."""

import json
import re
from functools import reduce
from typing import Any

from .common import json_spans
from .common.notes import keeps_text
from .common.statuses import Vocabulary
from .common.values import Malformed, decode, differing, line, names
from .taskmaster_entries import TEXT, TaskEntry, entries_of, task_blockers

BOOKKEEPING = frozenset({"id", "parentId", "updatedAt", "createdAt", "subtasks"})
DEFAULTS = {"status": "pending", "priority": "medium"}  # The program fills these in.
READ = frozenset({*TEXT, "title", "dependencies", "priority"})
STAMP = re.compile(r" ?\[Updated: [^\]]{1,30}\]")  # `update-subtask` dates the description.


class TaskFile:
    """One version of the file."""

    def __init__(self, content: bytes) -> None:
        self.text = decode(content)
        listed = entries_of(self.text)
        self.entries = {entry.id: entry for entry in listed}
        held = sum(len(entry.rows) for entry in listed if not entry.is_subtask)
        if len(self.entries) < len(listed) or held != sum(bool(entry.parent) for entry in listed):
            raise Malformed("an entry has no id of its own")
        self.said = {name: self._said(entry) for name, entry in self.entries.items()}

    def _said(self, entry: TaskEntry) -> dict[str, Any]:
        if entry.parent is None:
            return {}
        said = DEFAULTS | {key: value for key, value in entry.row.items() if value and key not in BOOKKEEPING}
        if names(entry.row, "dependencies"):
            said["dependencies"] = task_blockers(entry, entry.parent, self.entries)
        return said


def is_only_noted(name: str, before: TaskFile, after: TaskFile, vocabulary: Vocabulary) -> bool:
    """Whether nothing changed but the entry's notes, its status, and its task's status in step with it."""
    if before.said.keys() != after.said.keys() or name not in after.said:
        return False
    for other, now in after.said.items():
        for key in differing(was := before.said[other], now):
            if other == name:
                is_allowed = key == "status" or _is_note(key, was.get(key, ""), now.get(key, ""))
            else:
                is_allowed = key == "status" and _follows_subtask(after, other, name, vocabulary)
            if not is_allowed:
                return False
    return True


def _is_note(key: str, was: object, now: object) -> bool:
    if key == "description":
        return STAMP.sub("", str(was)).strip() == STAMP.sub("", str(now)).strip()
    if key in READ and key != "details":
        return False
    return (
        keeps_text(was, now) if isinstance(was, str) and isinstance(now, str) else not was and key not in READ
    )


def _follows_subtask(file: TaskFile, task: str, subtask: str, vocabulary: Vocabulary) -> bool:
    parent = file.entries[subtask].parent
    if parent is None or parent.id != task:
        return False
    status = vocabulary.meaning(line(parent.row, "status"))
    each = (vocabulary.meaning(line(child.row, "status")) for child in parent.children())
    return status in ("todo", "doing") or (status == "done" and {*each} <= {"done", "archived"})


def merged_tasks(base: TaskFile, ours: TaskFile, theirs: TaskFile) -> str | None:
    """One side's text, with the values that the other has changed. None if both changed one, differently."""
    if theirs.said.keys() != base.said.keys():
        ours, theirs = theirs, ours  # The side that added or removed entries is the one to edit.
    if theirs.said.keys() != base.said.keys():
        return None
    text, document = ours.text, json.loads(theirs.text.removeprefix("\ufeff"), strict=False)
    for name, now in theirs.said.items():
        was, mine = base.said[name], ours.said.get(name)
        for key in differing(was, now):
            if mine is None or mine.get(key) not in (was.get(key), now.get(key)):
                return None
            row = reduce(lambda holder, step: holder[step], theirs.entries[name].path, document)
            value = row.get(key, DEFAULTS.get(key, [] if key == "dependencies" else ""))
            text = json_spans.with_member(text, ours.entries[name].path, key, value)
    return text
