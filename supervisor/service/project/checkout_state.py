"""What git is doing in the main checkout. It starts no process for a checkout that is at rest."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from ...system.git.command import Git
from ...system.git.move_journal import journal_file

BRIEF = 1.0  # A lock younger than this is waited for, since most are gone at once.
# Each names the branch that a detached HEAD will return to.
LEFT_BRANCHES = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


@dataclass(frozen=True)
class CheckoutState:
    branch: str | None
    operation: str  # That has yet to be finished.
    locked: int  # Since when git has been changing the files or HEAD, in ns; 0 if it is not.
    indexed: int  # When the index was written.

    @classmethod
    def of(cls, repo: Git) -> "CheckoutState":
        own = repo.own_folder()
        while (locked := _locked(repo, own)) and _is_recent(locked):
            time.sleep(0.02)
        indexed = written_at(own / "index")
        return cls(_branch(repo, own), _operation(repo, own, indexed), locked, indexed)

    @property
    def at_rest(self) -> bool:
        return bool(self.branch) and not self.operation and not self.locked

    def await_head(self, repo: Git) -> None:
        """git writes the index before it moves HEAD. In between, another branch looks like staged edits."""
        while _is_recent(self.indexed) and _has_staged(repo):
            time.sleep(0.1)


def branch_left(repo: Git) -> str | None:
    """The branch that is being rebased or bisected."""
    names = (text_if_there(repo.own_folder() / name).removeprefix("refs/heads/") for name in LEFT_BRANCHES)
    return next((name for name in names if name and repo.tip(name)), None)


def switched_at(repo: Git) -> int:
    """When HEAD last went to another branch, in ns."""
    if not (repo.own_folder() / "reftable").exists():
        return written_at(repo.own_folder() / "HEAD")
    options = ("-1", "--walk-reflogs", "--grep-reflog=^checkout:", "--date=unix", "--format=%gd")
    second = repo.attempt("log", "--no-show-signature", *options, "HEAD", "--").text.strip("HEAD@{}")
    return (int(second) + 1) * 10**9 if second.isdigit() else 0


def written_at(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


def text_if_there(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""


def _is_recent(moment: int) -> bool:
    return 0 <= time.time() - moment / 1e9 < BRIEF


def _locked(repo: Git, own: Path) -> int:
    """A move of the base that was cut short counts too, until it is mended."""
    return written_at(own / "index.lock") or written_at(own / "HEAD.lock") or written_at(journal_file(repo))


def _branch(repo: Git, own: Path) -> str | None:
    head = text_if_there(own / "HEAD")
    if head.endswith("/.invalid"):  # With reftable, the file is only a stand-in.
        return repo.current_branch()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else None


def _operation(repo: Git, own: Path, indexed: int) -> str:
    if named := repo.unfinished_operation():
        return named
    # A squash, and a merge or revert that waits for an editor or a hook, leave no such marker.
    merged = written_at(own / "AUTO_MERGE")
    just_merged = merged and abs(indexed - merged) < BRIEF * 1e9 and merged > written_at(own / "logs/HEAD")
    suspect = just_merged or (own / "MERGE_MSG").exists() or (own / "SQUASH_MSG").exists()
    return "merge or revert" if suspect and _has_staged(repo) else ""


def _has_staged(repo: Git) -> bool:
    return repo.attempt("diff-index", "--cached", "--quiet", "HEAD", "--").status == 1
