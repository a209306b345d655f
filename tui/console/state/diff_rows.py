"""A diff as rows that are safe to show. They are made off the interface's thread."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from wavedeck.supervisor.service.api.diffs import Diff, FileDiff

from ...text import plain

MOST_ROWS = 20_000
LONGEST_ROW = 4_000


class DiffRow(NamedTuple):
    sign: str  # "+", "-", " ", or "@" for a note or the start of a hunk.
    number: int
    text: str


class FileRows:
    def __init__(self, file: FileDiff, most: int) -> None:
        self.path = file.new_path or file.old_path or ""
        self.added, self.removed = (sum(h.count_lines(sign) for h in file.hunks) for sign in (b"+", b"-"))
        self.lexer = _lexer(PurePosixPath(self.path).suffix.lstrip(".").lower())
        rows = _rows(file)
        self.rows = [DiffRow(sign, number, _shown(text)) for sign, number, text in islice(rows, most)]
        self.left_out = sum(1 for _ in rows)


class DiffRows:
    def __init__(self, diff: Diff) -> None:
        self.diff, room = diff, MOST_ROWS
        self.files: list[FileRows] = []
        for file in diff.files():
            self.files.append(FileRows(file, room))
            room -= len(self.files[-1].rows)


def _rows(file: FileDiff) -> Iterator[tuple[str, int, str]]:
    notes = list(_notes(file))
    yield from (("@", 0, note) for note in notes)
    for at, hunk in enumerate(file.hunks):
        if max(hunk.old_start, hunk.new_start) > 1 and (hunk.heading or at or notes):
            yield "@", 0, hunk.heading
        for old, new, text, has_newline in hunk.lines():
            yield " " if old and new else "+" if new else "-", new or old or 0, text
            if not has_newline:
                yield "@", 0, "\\ No newline at end of file"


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
    return plain(text.removesuffix("\r")).expandtabs(4)


@lru_cache(64)
def _lexer(extension: str) -> Any:
    from rich.syntax import Syntax

    return Syntax("", {"yml": "yaml", "h": "c"}.get(extension, extension)).lexer
