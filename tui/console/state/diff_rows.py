"""A diff as rows that are safe to show. They are made off the interface's thread."""

import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from pathlib import PurePosixPath
from typing import Any

from wavedeck.supervisor.service.api.diffs import Diff, FileDiff

from ...text import plain

MOST_ROWS = 20_000  # In the panel.
LONGEST_ROW = 100_000
LONGEST_COMPARED, MOST_COMPARED = 1_000, 12
WORDS = re.compile(r"\w+|\s+|.")


@dataclass(slots=True, eq=False)
class DiffRow:
    sign: str  # "+", "-", " ", or "@" for a note or the start of a hunk.
    old: int
    new: int
    raw: str
    partner: "DiffRow | None" = None  # The line that it replaces, or that replaces it.

    @property
    def text(self) -> str:
        text = _shown(self.raw)
        if self.partner and text == _shown(self.partner.raw):  # Or the two would look the same.
            return _shown(self.raw.replace("\t", "→\t").replace("\r", "␍"))
        return text


class FileRows:
    def __init__(self, file: FileDiff, most: int) -> None:
        self.path, self.kind = _name(file.new_path or file.old_path), file.kind
        self.old_path, self.is_binary = _name(file.old_path), file.is_binary
        self.added, self.removed = (sum(h.count_lines(sign) for h in file.hunks) for sign in (b"+", b"-"))
        self.lexer = _lexer(PurePosixPath(self.path).suffix.lstrip(".").lower())
        rows = _rows(file)
        self.rows = list(islice(rows, most))
        self.left_out = sum(1 for _ in rows)
        self.digits = max([3, *(len(str(max(row.old, row.new))) for row in self.rows[-3:])])
        before: list[DiffRow] = []
        for sign, group in groupby(self.rows, lambda row: row.sign):
            run = list(group)
            if sign == "+" and before and before[0].sign == "-":
                _pair(*sorted((before, run), key=len))
            before = run

    def side_by_side(self) -> Iterator[tuple[DiffRow | None, DiffRow | None]]:
        removed: deque[DiffRow] = deque()
        for row in self.rows:
            if row.sign == "-":
                removed.append(row)
                continue
            while removed and (row.sign != "+" or (row.partner and removed[0] is not row.partner)):
                yield removed.popleft(), None
            yield row if row.sign == " " else removed.popleft() if row.partner else None, row
        yield from ((row, None) for row in removed)


class DiffRows:
    def __init__(self, diff: Diff, room: int = MOST_ROWS) -> None:
        self.diff = diff
        self.files: list[FileRows] = []
        for file in diff.files():
            self.files.append(FileRows(file, room))
            room -= len(self.files[-1].rows)
        self.added, self.removed = sum(f.added for f in self.files), sum(f.removed for f in self.files)


def _name(path: str | None) -> str:
    """As a comment names it, even if it is not UTF-8."""
    return os.fsencode(path or "").decode(errors="replace")


def _pair(fewer: list[DiffRow], more: list[DiffRow]) -> None:
    """Each takes the likest line that leaves a partner for those after it."""
    at = 0
    for index, row in enumerate(fewer):
        spare = len(more) - at - (len(fewer) - index)
        if spare and len(more) <= MOST_COMPARED:
            words = _words(row)
            at = max(range(at, at + spare + 1), key=lambda other: len(words & _words(more[other])))
        row.partner, more[at].partner = more[at], row
        at += 1


def _words(row: DiffRow) -> set[str]:
    return set(WORDS.findall(row.raw[:LONGEST_COMPARED]))


def _rows(file: FileDiff) -> Iterator[DiffRow]:
    notes = list(_notes(file))
    yield from (DiffRow("@", 0, 0, note) for note in notes)
    for at, hunk in enumerate(file.hunks):
        if max(hunk.old_start, hunk.new_start) > 1 and (hunk.heading or at or notes):
            yield DiffRow("@", 0, 0, hunk.heading)
        for old, new, text, has_newline in hunk.lines():
            yield DiffRow(" " if old and new else "+" if new else "-", old or 0, new or 0, text)
            if not has_newline:
                yield DiffRow("@", 0, 0, "\\ No newline at end of file")


def _notes(file: FileDiff) -> Iterator[str]:
    if file.kind == "added" and file.new_mode != "100644":
        yield f"new file mode {file.new_mode}"
    elif file.kind == "deleted":
        yield f"deleted file mode {file.old_mode}"
    elif file.old_mode and file.old_mode != file.new_mode:
        yield from (f"old mode {file.old_mode}", f"new mode {file.new_mode}")
    if file.kind == "renamed":
        yield f"rename from {file.old_path}"
    if file.is_binary:
        old, new = file.old_path and f"a/{file.old_path}", file.new_path and f"b/{file.new_path}"
        yield f"Binary files {old or '/dev/null'} and {new or '/dev/null'} differ"


def _shown(text: str) -> str:
    if len(text) > LONGEST_ROW:
        text = f"{text[:LONGEST_ROW]}… and {len(text) - LONGEST_ROW:,} more characters"
    return plain(text.removesuffix("\r").replace("\x1b", "␛")).expandtabs(4)


@lru_cache(64)
def _lexer(extension: str) -> Any:
    from rich.syntax import Syntax

    return Syntax("", {"yml": "yaml", "h": "c"}.get(extension, extension)).lexer
