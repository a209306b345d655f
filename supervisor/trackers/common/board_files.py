"""Reading a board's files, within bounds and remembered by stat, and waiting for their locks."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Generic, TypeVar

from ...errors import Refusal
from . import limits
from .values import Malformed, decode

T = TypeVar("T")

# File times are coarse, so a file this young could change again without its stat changing.
STABLE_AFTER_NS = 2_000_000_000


def open_nonblocking(path: str | Path) -> FileIO:
    """Does not wait for a writer, should the path be a named pipe."""
    return FileIO(path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def read_bytes(path: str | Path, limit: int) -> bytes:
    try:
        with open_nonblocking(path) as file:
            found = os.fstat(file.fileno())
            if not stat.S_ISREG(found.st_mode):
                raise Malformed("it is not a regular file. Remove it")
            if found.st_size > limit:
                raise Malformed(f"it is over the limit of {limit // limits.MEGABYTE} MB. Make it smaller")
            return file.readall()
    except OSError as error:
        raise Malformed(f"it cannot be read ({error.strerror}). Repair or remove it") from None


def read_utf8(path: str | Path, limit: int = limits.TICKET_BYTES) -> str:
    return decode(read_bytes(path, limit))


@contextmanager
def errors_at(source: str) -> Iterator[None]:
    """Turns a fault into a refusal that names where it lies."""
    try:
        yield
    except Malformed as fault:
        raise Refusal(f"{source}: {fault}.") from None
    except OSError as error:
        raise Refusal(f"{source}: {error.strerror}. Check the path, its permissions and the disk.") from None


def entries_in(folder: str) -> list[os.DirEntry[str]]:
    """What a folder holds, in name order, without hidden files such as an editor's locks."""
    with errors_at(folder):
        try:
            with os.scandir(folder) as found:
                return sorted((entry for entry in found if entry.name[0] != "."), key=lambda e: e.name)
        except FileNotFoundError:
            return []


def check_count(count: int, source: str) -> None:
    if count > limits.TICKETS:
        raise Refusal(
            f"{source} has over {limits.TICKETS:,} tickets, the limit. Move finished ones off the board."
        )


class ParsedFiles(Generic[T]):
    """Parses a file again only when it has changed."""

    def __init__(self, parse: Callable[[str], T]) -> None:
        self._parse = parse
        self._known: dict[str, tuple[object, T]] = {}

    def get(self, paths: list[str]) -> list[T]:
        """Also forgets the files that are not asked for, and skips those that have just gone."""
        stable_before = time.time_ns() - STABLE_AFTER_NS
        known: dict[str, tuple[object, T]] = {}
        for path in paths:
            try:
                found = os.stat(path)
                stamp: object = (found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino)
            except OSError:
                if os.path.lexists(path):
                    known[path] = None, self._parse(path)
                continue
            earlier = self._known.get(path)
            if earlier and earlier[0] == stamp:
                known[path] = earlier
            else:
                known[path] = stamp if found.st_ctime_ns < stable_before else None, self._parse(path)
        self._known = known
        return [parsed for _, parsed in known.values()]


def wait_for_lock(take: Callable[[], None], lock: str) -> None:
    deadline = time.monotonic() + limits.LOCK_SECONDS
    with errors_at(lock):
        while True:
            try:
                return take()
            except (FileExistsError, BlockingIOError):
                if time.monotonic() > deadline:
                    raise Malformed("another program holds this lock. Try again when it is done") from None
                time.sleep(0.02)
