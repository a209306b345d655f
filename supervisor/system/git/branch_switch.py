"""The operator's `git switch` reads a branch's tip once, and misses a move that is made while it runs."""

import time
from contextlib import suppress
from pathlib import Path

from .command import Git
from .own_locks import READERS

PREVIOUS = {"-", "@{-1}"}
BEFORE_LOCK = 3.0  # A switch has locked the index by this age, in seconds.
PATIENCE = 600.0


def index_lock(git: Git) -> Path:
    return git.own_folder() / "index.lock"


def may_be_switching(git: Git, branch: str) -> bool:
    """By the branch among a command's arguments, since the command itself may be an alias."""
    import psutil  # Slow to import, and every command imports this module.

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if (
                process.name() == "git"
                and {branch, *PREVIOUS}.intersection(process.cmdline())
                and {*READERS, "diff", "commit"}.isdisjoint(process.cmdline())
                and Path(process.cwd()).is_relative_to(git.folder.resolve())
                and (index_lock(git).exists() or time.time() - process.create_time() < BEFORE_LOCK)
            ):
                return True
    return False


def await_switch(git: Git, branch: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while may_be_switching(git, branch) and time.monotonic() < deadline:
        time.sleep(0.05)
