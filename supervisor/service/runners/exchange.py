"""The folder in a worktree through which an agent is given its prompt and gives its report."""

import json
import os
import stat
from pathlib import Path

from ...agents.command_line import HOOKS_FILE, MESSAGE_FILE, PROMPT_FILE, REPORT_FILE
from ...agents.report import MAX_REPORT_BYTES
from ...engine.agent_jobs import LaunchId
from ...errors import Refusal
from ...folders import EXCHANGE
from ...system.git.places import locate
from ...system.guarded_files import folder_below, read_below, remove_below, write_below
from ...system.trees import is_real_folder

HOOK_BYTES_AT_ONCE = 1 << 20
HOOK_BACKLOG = 16 << 20  # Of more than this, only the newest is read.


class Exchange:
    def __init__(self, root: Path, launch: LaunchId) -> None:
        self.place = locate(root, launch.folder)
        self.worktree = self.place.path
        self.folder = self.worktree / EXCHANGE
        self.prompt = self.folder / PROMPT_FILE
        self.message = self.folder / MESSAGE_FILE
        self.report = self.folder / REPORT_FILE
        # A fixer can share a worktree with the ticket's own agent.
        own = "fixer-" if launch.role == "fixer" else ""
        self.hooks = self.folder / f"{own}{HOOKS_FILE}"
        self.first_message = self.folder / f"{own}first-message.txt"
        # A report waits here from when it is passed on until the engine has recorded it.
        self.taken = self.folder / f"{own}taken-report.json"
        # Every process that the launch starts inherits these.
        self.marks = {"WAVEDECK_REPORT": str(self.report), "WAVEDECK_ROLE": launch.role}
        self._hooks_read = 0
        self._hooks_unbroken = 0  # Read since the reader last had a rest.

    def write(self, path: Path, text: str) -> None:
        """Whole or not at all, and never through a link that an agent has left."""
        try:
            write_below(self.worktree, Path(os.path.normpath(path)), text.encode(errors="replace"))
        except OSError as error:
            raise Refusal(f"Cannot write {path}: {error.strerror}. Put that right and retry.") from None

    def discard(self, *paths: Path) -> None:
        for path in paths:
            remove_below(self.worktree, path)

    def has_unread_hooks(self) -> bool:
        found = regular_file(self.hooks)
        return found is not None and found.st_size != self._hooks_read

    def new_hooks(self) -> bytes:
        """Comes to an end, however fast the file grows."""
        size = found.st_size if (found := regular_file(self.hooks)) else 0
        if size < self._hooks_read:
            self._hooks_read = 0  # `git clean` removed it, and it began again.
        if size == self._hooks_read or self._hooks_unbroken >= HOOK_BACKLOG:
            self._hooks_unbroken = 0
            return b""
        start = max(self._hooks_read, size - HOOK_BACKLOG)
        cut = b"\n" * (start > self._hooks_read)
        added = read_below(self.worktree, self.hooks, HOOK_BYTES_AT_ONCE, start)
        self._hooks_read = start + len(added)
        self._hooks_unbroken += len(added)
        return cut + added

    def take_report(self) -> None:
        if is_real_folder(self.taken):
            self.discard(self.taken)
        with folder_below(self.worktree, Path(EXCHANGE)) as folder:
            os.replace(self.report.name, self.taken.name, src_dir_fd=folder, dst_dir_fd=folder)


def regular_file(path: Path) -> os.stat_result | None:
    """None too for a pipe, which would hang its reader, and for a link or what lies behind one."""
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found if stat.S_ISREG(found.st_mode) and not path.parent.is_symlink() else None


def read_end(path: Path) -> str:
    """The whole of a file that is within the limit of a report, and more than the limit of any other."""
    size, most = found.st_size if (found := regular_file(path)) else 0, MAX_REPORT_BYTES + 8
    end = read_below(path.parent.parent, path, most, max(0, size - most)) if size else b""
    return end.decode("utf-8-sig", errors="replace")


def is_whole(report: str) -> bool:
    try:
        return isinstance(json.loads(report), dict)
    except (ValueError, RecursionError):
        return False
