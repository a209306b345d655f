"""A unified diff, read into files and numbered rows."""

import re
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ..text import plain

MOST_ROWS = 20_000
LONGEST_ROW = 4_000
HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)")
NOTES = ("new file", "deleted file", "rename from", "copy from", "old mode", "new mode", "Binary files")


class Row(NamedTuple):
    sign: str  # "+", "-", " ", or "@" for a note or the start of a hunk.
    number: int
    text: str


class File:
    def __init__(self, path: str) -> None:
        self.path = path
        self.rows: list[Row] = []
        self.added = self.removed = 0
        self.lexer = _lexer(PurePosixPath(path).suffix.lstrip(".").lower())


class Diff(NamedTuple):
    text: str
    files: list[File]
    left_out: int  # Rows past the limit.


def read_diff(text: str) -> Diff:
    files: list[File] = []
    old = new = rows = 0
    in_hunk = False
    for line in text.split("\n"):
        if line.startswith("diff --git "):
            files.append(File(_path(line.removeprefix("diff --git "))))
            in_hunk = False
            continue
        if not files or not line:
            continue
        file, sign = files[-1], line[0]
        if hunk := HUNK.match(line):
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
            if max(old, new) <= 1 or not (hunk[3] or file.rows):
                continue
            sign, number, line = "@", 0, hunk[3]
        elif in_hunk and sign in "+- ":
            number, line = old if sign == "-" else new, line[1:]
            old, new = old + (sign != "+"), new + (sign != "-")
            file.added += sign == "+"
            file.removed += sign == "-"
        elif in_hunk or line.startswith(NOTES):
            sign, number = "@", 0
        else:
            continue
        rows += 1
        if rows <= MOST_ROWS and line != "new file mode 100644":
            if len(line) > LONGEST_ROW:
                line = f"{line[:LONGEST_ROW]}… and {len(line) - LONGEST_ROW:,} more characters"
            file.rows.append(Row(sign, number, plain(line.removesuffix("\r")).expandtabs(4)))
    return Diff(text, files, max(0, rows - MOST_ROWS))


def _path(pair: str) -> str:
    """The new name in `a/OLD b/NEW`, either of which may hold spaces or be quoted."""
    half = len(pair) // 2
    if pair[:half].strip('"')[2:] == (name := pair[half + 1 :].strip('"')[2:]):
        return name
    return re.split(r' "?b/', pair)[-1].rstrip('"')


@lru_cache(64)
def _lexer(extension: str) -> Any:
    from rich.syntax import Syntax

    return Syntax("", {"yml": "yaml", "h": "c"}.get(extension, extension)).lexer
