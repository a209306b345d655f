"""The machine's processes. Linux needs no library for them, so none has to be on another host."""

import os
import sys
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

if sys.platform == "linux":
    from . import proc_files as table
else:
    from . import psutil_calls as table

__all__ = ["UNSEEN", "Process", "all_processes", "family", "table"]

UNSEEN = (ProcessLookupError, FileNotFoundError, PermissionError)  # It has gone, or is another user's.


@dataclass(frozen=True, slots=True)
class Process:
    """Never taken for a later one that has its number."""

    pid: int
    identity: Hashable
    parent: int = field(compare=False)  # When it was found.

    @classmethod
    def of(cls, pid: int) -> "Process":
        identity, parent, _ = table.entry(pid)
        return cls(pid, identity, parent)

    def is_running(self) -> bool:
        try:
            identity, _, is_zombie = table.entry(self.pid)
        except UNSEEN:
            return False
        return identity == self.identity and not is_zombie

    def send(self, signal: int) -> None:
        """Nothing, if it has gone or is not ours to signal."""
        with suppress(*UNSEEN):
            if self.pid > 0 and Process.of(self.pid) == self:
                os.kill(self.pid, signal)

    def ancestors(self) -> list["Process"]:
        line = [self]
        with suppress(*UNSEEN):
            while line[-1].parent:
                line.append(Process.of(line[-1].parent))
        return line[1:]


def all_processes() -> Iterator[Process]:
    for pid in table.pids():
        with suppress(*UNSEEN):
            yield Process.of(pid)


def family(*pids: int) -> list[Process]:
    """These processes and their descendants, parents first."""
    found: list[Process] = []
    children: dict[int, list[Process]] = {}
    for process in all_processes() if pids else ():
        (found if process.pid in pids else children.setdefault(process.parent, [])).append(process)
    for process in found:
        found += children.pop(process.pid, ())
    return found
