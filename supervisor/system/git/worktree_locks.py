"""Clears the locks that git left when it was killed at work on a worktree or its branch."""

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from . import worktree_entries
from .command import WRITING, Git

STALE_AFTER = 2.0  # A library that works without a git process holds a lock only for a moment.
CLOCK_DOUBT = 2.0  # The start of a process is known only to about a second.
INTENT = "wavedeck-branching"
SHARED = ("packed-refs.lock", "packed-refs.new", "config.lock", "reftable/*.lock")


@contextlib.contextmanager
def changing_shared_files(repo: Git) -> Iterator[None]:
    """Holds `WRITING`, and leaves a mark by which a later call knows the locks of this one."""
    with WRITING:
        common = repo.common_folder()
        mark = common / INTENT

        def left() -> list[Path]:
            since = _written_at(mark)
            locks = (lock for pattern in SHARED for lock in common.glob(pattern))
            return [lock for lock in locks if since and _written_at(lock) >= since]

        _clear_shared(repo, left())
        if not left():
            mark.touch()
        try:
            yield
        finally:
            if not left():
                mark.unlink(missing_ok=True)


def clear_branch_lock(repo: Git, branch: str) -> None:
    lock = repo.common_folder() / f"refs/heads/{branch}.lock"
    _clear_shared(repo, [lock] if _written_at(lock) else [])


def clear_own_locks(git: Git) -> None:
    """Those of one worktree and its submodules."""
    entry, locks = git.own_folder(), []
    for folder, inner, files in os.walk(entry):
        inner[:] = [name for name in inner if name != "objects"]
        locks += [Path(folder, name) for name in files if name.endswith(".lock")]
    _clear(locks, [git.folder, entry])


def _clear_shared(repo: Git, locks: list[Path]) -> None:
    if locks:
        common = repo.common_folder()
        checkouts = filter(None, map(worktree_entries.folder_of, worktree_entries.all_entries(common)))
        _clear(locks, [repo.folder, common, *checkouts], age=STALE_AFTER)


def _clear(locks: Iterable[Path], folders: list[Path], age: float = 0) -> None:
    for lock in locks:
        written = _written_at(lock)
        time.sleep(min(age, max(0, written + age - time.time())))
        if not _may_be_held(written, folders) and _written_at(lock) == written:
            lock.unlink(missing_ok=True)


def _may_be_held(written: float, folders: list[Path]) -> bool:
    """By a git in one of the folders, unless it began after the lock was written, as after a reboot."""
    real = [folder.resolve() for folder in folders]
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if not process.name().startswith("git") or process.create_time() > written + CLOCK_DOUBT:
                continue
            named = [word.removeprefix("--git-dir=") for word in process.cmdline()[1:] if "/" in word]
            paths = [Path(process.cwd(), word) for word in ("", process.environ().get("GIT_DIR", ""), *named)]
            if any(path.is_relative_to(folder) for path in paths for folder in real):
                return True
    return False


def _written_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except (FileNotFoundError, NotADirectoryError):  # With reftable, `refs/heads` is a file.
        return 0
