"""Follows the files that a launch appends to. All of it blocks, and any of them may be forged."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from ....agents.hooks import MAX_HOOK_BYTES, MAX_LINE_BYTES
from ....agents.profile import Profile
from ....system.guarded_files import empty_below, names_below, open_below, read_below
from ...storage.usage_ledger import MeteredLaunch
from ..exchange import Exchange

BYTES_AT_ONCE = 256 << 10
MAX_TAILS = 1024
FOLDER_DEPTH, MOST_FOLDERS = 3, 64


class Tail:
    """Keeps the file open, so that what was written just before it was removed is still read."""

    def __init__(self, top: Path, path: Path, most: float = float("inf")) -> None:
        self.behind = False  # There is more to read at once.
        self.ending = False  # Nothing writes to it any more, so a line with no end is whole.
        self.taken = 0  # Bytes in all,
        self._most = most  # after so many of which it reads no more.
        self._top, self._path = top, path
        self._file: IO[bytes] | None = None
        self.offset = 0
        self._torn: bytes | None = b""  # None within a line that is being skipped.

    def read(self) -> bytes:
        """The next bytes. A file that is replaced or cut short is read from its start."""
        self.behind = False
        if not self._file and os.access(self._path, os.F_OK):  # Far quicker than failing to open it.
            self._file = open_below(self._top, self._path)
        if not self._file or self.taken >= self._most:
            return b""
        held = os.fstat(self._file.fileno())
        if held.st_size < self.offset:
            self.offset, self._torn = 0, b""
        added = b""
        if held.st_size > self.offset:
            added = os.pread(self._file.fileno(), BYTES_AT_ONCE, self.offset)
        self.offset, self.taken = self.offset + len(added), self.taken + len(added)
        self.behind = self.offset < held.st_size
        if not (added or self._is_at_path(held)):
            self.close()
            self.offset, self.behind = 0, True
            return b"\n"  # Ends its last line.
        self.behind |= self.ending and not self._is_at_path(held)
        return added

    def empty_if_read(self) -> None:
        """Only what is appended between two system calls could be lost."""
        if empty_below(self._top, self._path, self.offset):
            self.offset = 0

    def _is_at_path(self, held: os.stat_result) -> bool:
        with suppress(OSError):
            return os.path.samestat(held, os.stat(self._path))
        return False

    def lines(self) -> list[bytes]:
        """The next whole lines, without those that are over the limit."""
        if not (added := self.read()) and not self.ending:
            return []
        added += b"\n" * (self.ending and not self.behind)
        *whole, torn = ((self._torn or b"") + added).split(b"\n")
        if self._torn is None:
            if not whole:
                return []
            del whole[0]
        self._torn = torn if len(torn) <= MAX_LINE_BYTES else None
        return [line for line in whole if 0 < len(line) <= MAX_LINE_BYTES]

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


class LaunchFiles:
    """What a source of usage knows of its launch. Paths are given as the agent sees them."""

    def __init__(
        self,
        launch: MeteredLaunch,
        profile: Profile,
        exchange: Exchange,
        env: Mapping[str, str],
        places: list[tuple[str, str]] | None,
    ) -> None:
        """`places` are the folders of a confined agent, as it sees them and where they lie."""
        self.launch, self.profile, self.exchange = launch, profile, exchange
        self.env = env  # The operator's.
        self.hooks = Tail(exchange.worktree, exchange.hooks, MAX_HOOK_BYTES)
        self._places = places
        self._tails: dict[Path, Tail] = {}

    def find(self, seen: Path | str) -> tuple[Path, Path] | None:
        """If it exists and is the agent's own: a folder below which no link may be followed, and its path."""
        with suppress(OSError, ValueError):
            path = Path(os.path.normpath(self.exchange.worktree / seen))
            if self._places is None and os.access(path, os.F_OK):
                return Path("/"), Path(os.path.realpath(path, strict=True))
            for folder, real in self._places or ():
                if path.is_relative_to(folder) and (found := real / path.relative_to(folder)).exists():
                    return Path(real), found
        return None

    def tail(self, seen: Path | str) -> Tail | None:
        """The same one each time. None until the file exists."""
        if (key := Path(seen)) not in self._tails and len(self._tails) < MAX_TAILS:
            found = self.find(seen)
            if found and found[0] != found[1]:
                self._tails[key] = Tail(*found)
                self._tails[key].ending = self.hooks.ending
        return self._tails.get(key)

    def start_of(self, seen: Path, most: int) -> bytes:
        found = self.find(seen)
        return read_below(*found, most) if found and found[0] != found[1] else b""

    def names_in(self, seen: Path) -> list[str]:
        return names_below(*found) if (found := self.find(seen)) else []

    def files_in(self, seen: Path, depth: int = FOLDER_DEPTH) -> Iterator[Path]:
        """Those with a dot in their names. The rest are taken for folders, and the first are looked into."""
        names = sorted(self.names_in(seen))
        yield from (seen / name for name in names if "." in name)
        for name in [name for name in names if "." not in name][: MOST_FOLDERS * (depth > 1)]:
            yield from self.files_in(seen / name, depth - 1)

    @property
    def tails(self) -> list[Tail]:
        return [self.hooks, *self._tails.values()]
