"""Tells the lock files that wavedeck's own git left when it was killed from everyone else's."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..files import write_atomically
from .command import Git, GitError

PULSE = 1.0
SLACK = 5.0  # What appears longer than this after the last pulse is someone else's doing.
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
        if (active := self.last_active()) is None:
            return
        for name in json.loads(self._file.read_bytes()):
            lock = (self._file.parent / name).resolve()
            with suppress(FileNotFoundError, NotADirectoryError):
                if (made := lock.stat().st_mtime) <= active + SLACK:
                    if _is_live(lock, made, [self._file.parent, *self._repo.worktrees()]):
                        raise GitError.held(lock)
                    if lock.stat().st_mtime == made:
                        lock.unlink()
        self._file.unlink()


def _is_live(lock: Path, made: float, folders: list[Path]) -> bool:
    """git closes a lock that it still holds, as when it waits for an editor. Other programs keep it open."""
    import psutil  # Slow to import, and every command imports this module.

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            could_be_its = (
                process.name().startswith("git")
                and process.create_time() <= made + SLACK
                and READERS.isdisjoint(process.cmdline())
            )
            if could_be_its and any(Path(process.cwd()).is_relative_to(f.resolve()) for f in folders):
                return True
            if any(file.path == str(lock) for file in process.open_files()):
                return True
    return False
