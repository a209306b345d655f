"""Tells the lock files that a killed git left from those in use, and wavedeck's own from everyone else's."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..files import write_atomically
from ..process_table import all_processes, table
from . import worktree_entries
from .command import Git, GitError

PULSE = 1.0
SLACK = 5.0  # What appears longer than this after the last pulse is someone else's doing.
STALE_AFTER = 1.0  # Whoever works out of our sight, as in a container, holds a lock only for a moment.
CLOCK_DOUBT = 2.0  # The start of a process is known only to about a second.
READERS = {"cat-file", "fsmonitor--daemon", "log", "show", "blame", "grep"}  # Long-lived, and lock nothing.


def ref_locks(repo: Git, ref: str) -> list[Path]:
    common = repo.common_folder()
    return [common / f"{ref}.lock", common / "reftable/tables.list.lock"]


def checkout_locks(git: Git) -> list[Path]:
    return [git.own_folder() / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")]


class LockClaim:
    """A file that names the locks which a command may take, and whose time says when it last ran."""

    def __init__(self, repo: Git, purpose: str) -> None:
        self._repo, self._file = repo, repo.common_folder() / f"wavedeck-{purpose}-locks.json"

    def last_active(self) -> float | None:
        """None unless a command was cut short."""
        return self._file.stat().st_mtime if self._file.exists() else None

    @contextmanager
    def on(self, locks: list[Path]) -> Iterator[None]:
        self.clear()
        free = [os.path.relpath(lock, self._file.parent) for lock in locks if not lock.exists()]
        write_atomically(self._file, json.dumps(free).encode(), durable=True)
        over = threading.Event()
        threading.Thread(target=self._pulse, args=[over], daemon=True).start()
        try:
            yield
        except GitError as error:
            if not error.locked:
                self.clear()
            self._file.unlink(missing_ok=True)
            raise
        else:
            self._file.unlink(missing_ok=True)
        finally:
            over.set()

    def _pulse(self, over: threading.Event) -> None:
        while not over.wait(PULSE):
            with suppress(OSError):
                os.utime(self._file)

    def clear(self) -> None:
        """Removes the locks that were left. Fails, to be tried again, while one of them is in use."""
        with suppress(FileNotFoundError):  # No command was cut short.
            active = self._file.stat().st_mtime
            for name in json.loads(self._file.read_bytes()):
                if not remove_if_stale(lock := self._file.parent / name, self._repo, made_by=active + SLACK):
                    raise GitError.held(lock)
            self._file.unlink()


def remove_if_stale(lock: Path, git: Git, made_by: float = float("inf"), *, shared: bool = True) -> bool:
    """False if it is in use. Only a git in this one checkout can hold a lock that is not `shared`."""
    with suppress(FileNotFoundError, NotADirectoryError):  # With reftable, `refs/heads` is a file.
        if (made := lock.stat().st_mtime) > made_by:
            return True
        time.sleep(min(STALE_AFTER, max(0, made + STALE_AFTER - time.time())))
        folders = [git.folder, git.common_folder() if shared else git.own_folder()]
        if shared:
            folders += filter(None, map(worktree_entries.folder_of, worktree_entries.all_entries(folders[1])))
        live = _is_live(lock.resolve(), made, [folder.resolve() for folder in folders])
        if lock.stat().st_mtime != made or live:
            return False
        lock.unlink()
    return True


def _is_live(lock: Path, made: float, folders: list[Path]) -> bool:
    """git closes a lock that it still holds, as when it waits for an editor. Other programs keep it open.

    A git that began after the lock was made, as after a reboot, does not hold it.
    """

    for process in all_processes():
        with suppress(OSError):
            if str(lock) in table.open_paths(process.pid):
                return True
    return any(
        began <= made + CLOCK_DOUBT and any(p.is_relative_to(f) for p in places for f in folders)
        for _, places, began in writing_gits()
    )


def writing_gits() -> Iterator[tuple[list[str], list[Path], float]]:
    """Of each git that may take a lock: its arguments, its folder and the paths it names, and its start."""

    for process in all_processes():
        with suppress(OSError):
            if table.program_name(process.pid).partition("-")[0] == "git" and READERS.isdisjoint(
                words := table.arguments(process.pid)[1:]
            ):
                named = [word.removeprefix("--git-dir=") for word in words if "/" in word]
                named.append(table.environment(process.pid).get("GIT_DIR", ""))
                places = [
                    Path(os.path.realpath(Path(table.folder(process.pid), word))) for word in ("", *named)
                ]
                yield words, places, table.start_time(process.pid)
