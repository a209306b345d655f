"""Where lists lie. Every command looks, so this reads three folders and never walks a tree."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..common.board_files import open_nonblocking

FOLDERS = {"spec-kit": "specs", "kiro": ".kiro/specs", "openspec": "openspec/changes"}
RALPH_FILES = ("prd.json", "scripts/ralph/prd.json", "tasks/prd.json", "ralph/prd.json", ".ralph/prd.json")
LIST_KINDS = (*FOLDERS, "ralph")
TASKS = "tasks.md"
NOT_WORK = re.compile(r"[._].*|archive[sd]?|templates?", re.IGNORECASE)
STORIES = re.compile(rb'"(?:user_?)?stories"', re.IGNORECASE)
SNIFFED_BYTES = 1 << 20


class ListFile(NamedTuple):
    kind: str
    source: str  # From the repository's root, unless it lies outside.

    @property
    def folder(self) -> str:
        return os.path.dirname(self.source)


def find_lists(root: Path, kind: str | None = None, path: str | None = None) -> list[ListFile]:
    """`path` is a list, its folder, or a folder of such folders."""
    if kind and path:
        name, place = "prd.json" if kind == "ralph" else TASKS, root / path
        given = [file for file in (place, place / name) if os.path.isfile(file)] or _beneath(place, name)
        return _resolved(root, ((kind, file) for file in given))
    found = [(each, file) for each, folder in FOLDERS.items() for file in _beneath(root / folder, TASKS)]
    found += [("ralph", root / name) for name in RALPH_FILES if holds_stories(root / name)]
    return _resolved(root, (each for each in found if kind in (None, each[0])))


def may_be_list(source: str) -> bool:
    """By its path alone."""
    folder, _, name = source.rpartition("/")
    return source in RALPH_FILES or (name == TASKS and os.path.dirname(folder) in FOLDERS.values())


def holds_stories(path: Path) -> bool:
    """`prd.json` is as often the settings for production."""
    with suppress(OSError), open_nonblocking(path) as file:
        head = (file.read(SNIFFED_BYTES) or b"").replace(b"\0", b"")
        return "ralph" in path.parent.name or bool(STORIES.search(head))
    return False


def _beneath(folder: Path, name: str) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            names = sorted(entry.name for entry in entries if entry.is_dir())
    except OSError:
        return []
    files = (f"{folder}/{each}/{name}" for each in names if not NOT_WORK.fullmatch(each))
    return [Path(file) for file in files if os.path.exists(file)]


def _resolved(root: Path, found: Iterable[tuple[str, Path]]) -> list[ListFile]:
    """A list that links make appear twice is one list, and is written where git has it."""
    inside = os.path.join(os.path.realpath(root), "")
    lists: dict[str, ListFile] = {}
    real = [(kind, file, os.path.realpath(file).removeprefix(inside)) for kind, file in found]
    for kind, file, source in sorted(real, key=lambda each: root / each[2] != each[1]):
        if not os.path.isabs(source) or not str(file).startswith(inside) or ".." in file.parts:
            lists.setdefault(source, ListFile(kind, source))
    return list(lists.values())
