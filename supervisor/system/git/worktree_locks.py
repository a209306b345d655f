"""Clears the locks that git left when it was killed at work on a worktree or its branch."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from .command import WRITING, Git
from .own_locks import LockClaim, remove_if_stale

SHARED = ("packed-refs.lock", "packed-refs.new", "config.lock", "reftable/tables.list.lock")
# The other folders of a worktree's entry may hold copies of the project's files, such as uv.lock.
FOLDERS_WITH_LOCKS = ("refs", "logs", "reftable", "info", "modules")


@contextlib.contextmanager
def changing_shared_files(repo: Git) -> Iterator[None]:
    with WRITING, LockClaim(repo, "shared").on([repo.common_folder() / name for name in SHARED]):
        yield


def clear_branch_lock(repo: Git, branch: str) -> None:
    remove_if_stale(repo.common_folder() / f"refs/heads/{branch}.lock", repo)


def clear_own_locks(git: Git, entry: Path) -> None:
    """Those in a git folder of one worktree, and its submodules'."""
    for folder, inner, files in os.walk(entry):
        at_top = folder == str(entry)
        inner[:] = [name for name in inner if (name in FOLDERS_WITH_LOCKS if at_top else name != "objects")]
        for name in files:
            if name.endswith(".lock"):
                remove_if_stale(Path(folder, name), git, shared=False)
