"""Keeps what was worked out from files until one of them changes."""

import os
from collections.abc import Callable, Hashable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
LARGEST = 1 << 20


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_ino, found.st_ctime_ns, found.st_size


class FilesRead:
    """Reads files and folders, and remembers how they were. What cannot be read is empty."""

    def __init__(self) -> None:
        self._stamps: dict[Path, tuple[int, ...] | None] = {}

    def exists(self, path: Path) -> bool:
        return self._stamps.setdefault(path, _stamp(path)) is not None

    def entries(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            return sorted(os.scandir(folder), key=lambda entry: entry.name) if self.exists(folder) else []
        except OSError:
            return []

    def matches(self, folder: Path, pattern: str) -> list[Path]:
        first, _, rest = pattern.partition("/")
        if "*" in first:
            found = [Path(entry) for entry in self.entries(folder) if Path(entry.name).match(first)]
        else:
            found = [folder / first]
        if rest:
            return [path for each in found for path in self.matches(each, rest)]
        return list(filter(self.exists, found))

    def text(self, file: Path) -> str:
        try:
            if not (self.exists(file) and file.is_file() and file.stat().st_size <= LARGEST):
                return ""
            content = file.read_bytes()
        except OSError:
            return ""
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        text = content.decode(encoding, "replace")
        return "" if "\0" in text else text.replace("\r\n", "\n").replace("\r", "\n")

    def is_current(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self._stamps.items())


@lru_cache(maxsize=64)
def _slot(*key: Hashable) -> list[tuple[FilesRead, object]]:
    return []


def until_changed(work: Callable[..., T], *args: Hashable) -> T:
    """`work(watch, *args)`, or what it gave the last time."""
    slot = _slot(work, *args)
    for watch, result in slot[:]:
        if watch.is_current():
            return result  # type: ignore[return-value]
    watch = FilesRead()
    fresh = work(watch, *args)
    slot[:] = [(watch, fresh)]
    return fresh
