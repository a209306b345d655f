"""The operator's `git switch` reads a branch's tip once, and misses a move that is made while it runs."""

import time
from pathlib import Path

from .command import Git
from .own_locks import writing_gits

PREVIOUS = {"-", "@{-1}"}
BEFORE_LOCK = 3.0  # A switch has locked the index by this age, in seconds.
PATIENCE = 600.0


def index_lock(git: Git) -> Path:
    return git.own_folder() / "index.lock"


def may_be_switching(git: Git, branch: str) -> bool:
    """By the branch among a command's arguments, since the command itself may be an alias."""
    return any(
        {branch, *PREVIOUS}.intersection(words)
        and {"diff", "commit"}.isdisjoint(words)
        and folder.is_relative_to(git.folder.resolve())
        and (index_lock(git).exists() or time.time() - began < BEFORE_LOCK)
        for words, (folder, *_), began in writing_gits()
    )


def await_switch(git: Git, branch: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while may_be_switching(git, branch) and time.monotonic() < deadline:
        time.sleep(0.05)
