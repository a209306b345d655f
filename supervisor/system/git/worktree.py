"""A linked worktree of wavedeck's making: adding, mending, resetting and removing it."""

import contextlib
import itertools
import json
import os
import shutil
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...errors import Refusal
from ...folders import EXCHANGE, WORKTREES
from .. import processes
from ..executor import Executor
from ..files import write_atomically
from .command import WRITING, Git, GitError

STALE_AFTER = 2.0
IGNORED = (f"/{WORKTREES}/", f"/{EXCHANGE}/")


@dataclass
class WorktreeRecord:
    """Kept in the worktree's own git folder. Without it, a worktree is never removed."""

    filled: bool = False
    set_up: bool = False
    set_up_at: float = 0
    before_setup: list[str] | None = None  # While setup runs: the changes that are not its doing.
    made: list[str] = field(default_factory=list)  # What was copied or set up. A folder ends in a slash.
    altered: dict[str, str] = field(default_factory=dict)  # Tracked files that setup changed, by digest.


class Worktree:
    def __init__(self, repo: Git, folder: str, executor: Executor) -> None:
        self.repo, self.executor = repo, executor
        self.folder = repo.folder / folder
        self.git = Git(self.folder, executor)

    def exists(self) -> bool:
        """If the repository has been moved or copied, this links the worktree to it again."""
        if not (self.folder / ".git").is_file():
            return False
        linked = self.git.own_folder()
        ours = self.repo.common_folder() / "worktrees" / linked.name
        if not (ours / "HEAD").exists():
            return False
        if linked.resolve() != ours and (ours / "wavedeck.json").exists():
            (ours / "gitdir").write_bytes(os.fsencode(f"{self.folder.resolve()}/.git\n"))
            (self.folder / ".git").write_bytes(os.fsencode(f"gitdir: {ours}\n"))
        return self.git.own_folder().resolve() == ours

    def record(self) -> WorktreeRecord | None:
        path = self.git.own_folder() / "wavedeck.json" if self.exists() else None
        return WorktreeRecord(**json.loads(path.read_bytes())) if path and path.exists() else None

    def keep(self, record: WorktreeRecord) -> None:
        write_atomically(self.git.own_folder() / "wavedeck.json", json.dumps(asdict(record)).encode())

    def ensure_on_branch(self, branch: str, start: str) -> None:
        """Makes whatever is missing. The branch begins at `start` only if it does not exist."""
        if not self.exists():
            if self.repo.tip(branch):
                self._add(branch)
            else:
                self._add(start, "--no-track", "-b", branch)
        if not (self.record() or WorktreeRecord()).filled:
            self.drop_stale_locks()
            self.git("checkout", "--quiet", "--force")
            self.update_submodules()
            self.keep(WorktreeRecord(filled=True))

    def reset_to(self, commit: str) -> None:
        """For a scratch checkout: leaves exactly the commit's files."""
        try:
            self._reset_to(commit)
        except GitError:
            if not self.record():
                raise
            self.discard()
            self._reset_to(commit)

    def _reset_to(self, commit: str) -> None:
        if not self.exists():
            self._add(commit, "--detach")
        self.keep(WorktreeRecord(filled=True))
        self.drop_stale_locks()
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        self.git("clean", "--quiet", "-ffdx")
        if self.update_submodules("--force"):
            self.git("submodule", "--quiet", "foreach", "--recursive", "git clean -qffdx")

    def drop_stale_locks(self, branch: str | None = None) -> None:
        """An agent or a gate that is ended in the middle of a git command leaves its locks."""
        locks = list(self.git.own_folder().glob("*.lock"))
        with contextlib.suppress(FileNotFoundError):
            # git in another checkout may lock the branch too, but only for a moment.
            ref = self.repo.common_folder() / f"refs/heads/{branch}.lock"
            if branch and time.time() - ref.stat().st_mtime > STALE_AFTER:
                locks.append(ref)
        if locks and not processes.git_runs_in(self.folder):
            for lock in locks:
                lock.unlink(missing_ok=True)

    def update_submodules(self, *options: str) -> bool:
        if has_some := (self.folder / ".gitmodules").exists():
            with WRITING:  # `--init` writes to the shared config.
                self.git("submodule", "--quiet", "update", "--init", "--recursive", *options)
        return has_some

    def _add(self, start: str, *options: str) -> None:
        with WRITING:
            self._ignore_our_folders()
            shutil.rmtree(self.folder / EXCHANGE, ignore_errors=True)
            self._move_aside()  # What remains of a damaged worktree may hold work.
            self._forget()
            self.repo("worktree", "add", "--quiet", "--no-checkout", *options, str(self.folder), start)
        # git copies the main checkout's sparseness, but a gate must see the whole commit.
        (self.git.own_folder() / "info/sparse-checkout").unlink(missing_ok=True)

    def _ignore_our_folders(self) -> None:
        exclude = self.repo.common_folder() / "info/exclude"
        present = exclude.read_bytes().splitlines() if exclude.exists() else []
        if missing := [line for line in IGNORED if line.encode() not in present]:
            exclude.parent.mkdir(exist_ok=True)
            with exclude.open("a") as file:
                file.write("\n" + "\n".join(missing) + "\n")

    def _move_aside(self) -> Path | None:
        if not (self.folder.exists() and any(self.folder.iterdir())):
            return None
        names = (self.folder.with_name(f"{self.folder.name}.remains-{n}") for n in itertools.count(1))
        return self.folder.rename(next(name for name in names if not name.exists()))

    def _forget(self) -> None:
        """Drops git's note of this one worktree, if its folder has gone."""
        if self.folder.resolve() in self.repo.worktrees():
            if self.folder.exists():
                self.folder.rmdir()
            self.repo("worktree", "remove", "--force", "--force", str(self.folder))

    def remove(self) -> None:
        with WRITING:
            if self.record():
                self.repo("worktree", "remove", "--force", str(self.folder))
            elif self.folder.exists():
                raise Refusal(f"{self.folder} is not a worktree that wavedeck made")
            else:
                self._forget()
            self._remove_empty_parents()

    def discard(self) -> None:
        """Removes a scratch checkout, even if a gate has left files in it that are read-only or root's."""
        with WRITING:
            remains = self._move_aside() if self.record() else None
            self._forget()
        if remains:
            for folder, _, _ in os.walk(remains):
                with contextlib.suppress(OSError):
                    os.chmod(folder, 0o700)
            shutil.rmtree(remains, ignore_errors=True)
        with WRITING:
            self._remove_empty_parents()

    def _remove_empty_parents(self) -> None:
        for parent in self.folder.parents:
            if parent == self.repo.folder or not parent.exists() or any(parent.iterdir()):
                break
            parent.rmdir()
