"""Records running shells, so that orphans are found even where their environment cannot be read (macOS)."""

import contextlib
import os
import time
import zlib
from pathlib import Path

from .process_table import UNSEEN, Process, table

SAME_START = 1.5  # Seconds. Linux reckons a start from the time of boot, which wavers.


class ShellLedger:
    """A file for each command, named by its process group and start time, and holding its folder."""

    def __init__(self, folder: Path, owner: str) -> None:
        """The `owner` tells our entries from those that came along with a copy of the repository."""
        self._folder, self._prefix = folder, f"shell-{zlib.crc32(os.fsencode(owner)):x}"

    def add(self, leader: int, workplace: Path) -> None:
        start = time.time()  # A quick shell may be gone already, and have left something in the background.
        with contextlib.suppress(*UNSEEN):
            start = table.start_time(leader)
        with contextlib.suppress(OSError):  # The marks in its environment are left.
            entry = self._folder / f"{self._prefix}-{leader}-{start}"
            entry.write_bytes(os.fsencode(workplace.resolve()))

    def remove(self, leader: int | str = "*") -> None:
        with contextlib.suppress(OSError):
            for entry in self._folder.glob(f"shell-*-{leader}-*"):
                entry.unlink()

    def leaders(self) -> set[int]:
        """Of the recorded groups that still run. A number that has been given out again is left out."""
        found = set()
        for entry in self._folder.glob(f"{self._prefix}-*"):
            with contextlib.suppress(ValueError, *UNSEEN):
                *_, leader, start = entry.name.split("-")
                if _still_runs(int(leader), float(start), os.fsdecode(entry.read_bytes())):
                    found.add(int(leader))
        return found


def _still_runs(leader: int, start: float, workplace: str) -> bool:
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        if abs(table.start_time(leader) - start) > SAME_START:
            return False
        if Process.of(leader).is_running():
            return True
    # The shell has gone, and may have left something in the background.
    for pid in table.pids() if workplace and start > table.boot_time() else ():
        with contextlib.suppress(*UNSEEN):
            if os.getsid(pid) == leader and Path(table.folder(pid)).is_relative_to(workplace):
                return True
    return False
