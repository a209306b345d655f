"""The base branch: where it is checked out, and how it moves without touching the operator's edits."""

import os
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from ...errors import Refusal
from ..files import write_atomically
from .branch_switch import await_switch, index_lock, may_be_switching
from .carried_edits import take_in_change
from .command import PATHS_ON_STDIN, Git, GitError, literally
from .commits import merge_trees, own_start
from .move_journal import BaseMove, mend_cut_move, note_writing
from .own_locks import LockClaim, checkout_locks, ref_locks
from .raw_diff import Version, versions
from .salvage import some_of

TIPS_KEPT = 2_000
LOCK_PATIENCE = 10.0  # A lock that is older will not go in a moment.

_NOTING = threading.Lock()
_last_noted: dict[Path, str] = {}


@dataclass(frozen=True)
class Hindrance:
    reason: str
    shared: bool  # No other move could be made either.


@dataclass(frozen=True)
class Upstream:
    remote: str
    branch: str  # Its name on the remote.
    ref: str  # The local ref that tracks it.

    def __str__(self) -> str:
        return f"{self.remote}/{self.branch}"


@dataclass(frozen=True)
class BaseBranch:
    repo: Git
    name: str

    @classmethod
    def find(cls, repo: Git, name: str | None) -> "BaseBranch":
        return cls(repo, name or _default_name(repo))

    @cached_property
    def upstream(self) -> Upstream | None:
        fields = "%(refname)%00%(upstream:remotename)%00%(upstream:remoteref)%00%(upstream)"
        for line in self.repo("for-each-ref", f"--format={fields}", f"refs/heads/{self.name}").splitlines():
            ref, remote, theirs, tracking = line.split("\0")
            if ref == f"refs/heads/{self.name}" and remote not in ("", "."):
                return Upstream(remote, theirs.removeprefix("refs/heads/"), tracking)
        return None

    def tip(self) -> str:
        if tip := self.repo.tip(self.name):
            return tip
        raise GitError(
            f"The base branch {self.name} does not exist. Create it, or set `base` in .wavedeck/config.toml."
        )

    def required_upstream(self) -> Upstream:
        if self.upstream is None:
            raise Refusal(
                f"{self.name} has no upstream to open pull requests against. Push it with `git push -u`."
            )
        return self.upstream

    def fork_point(self, head: str) -> str:
        """The newest commit that a branch took from the base, even if the base has been rebased since."""
        ref = f"refs/heads/{self.name}"
        logged = self.repo.attempt("merge-base", "--fork-point", ref, head).text
        tips = {logged, *self._earlier_tips()}
        not_on_base = self.repo.attempt("rev-list", "--topo-order", head, "--not", ref, "--").text.split()
        return next((commit for commit in not_on_base if commit in tips), logged)

    def note_tip(self, tip: str) -> None:
        """git's reflog has them too, but is expired by whoever purges a secret from the history."""
        file = self._tips_file
        # A full disk, or a state folder that has gone, stops nothing here.
        with _NOTING, suppress(OSError):
            if _last_noted.get(file) != tip or not file.exists():
                if tip not in (tips := self._earlier_tips()):
                    write_atomically(file, "\n".join([*tips, tip][-TIPS_KEPT:]).encode())
                _last_noted[file] = tip

    @property
    def _tips_file(self) -> Path:
        return self.repo.common_folder() / "wavedeck" / f"tips-{zlib.crc32(os.fsencode(self.name)):x}"

    def _earlier_tips(self) -> list[str]:
        try:
            return self._tips_file.read_text(errors="replace").split()
        except OSError:
            return []

    def own_start(self, head: str, stacked: Iterable[str]) -> str:
        return own_start(self.repo, head, filter(None, [self.tip(), self.fork_point(head), *stacked]))

    def dropped_from(self, head: str, tip: str) -> str | None:
        """A commit that a branch took from the base, and whose change the base has since been rid of."""
        fork = self.fork_point(head)
        if not fork or self.repo.contains(tip, fork):
            return None
        tree, conflicts = merge_trees(self.repo, tip, fork)
        return fork if conflicts or self.repo.changed(tip, tree) else None

    def checkout(self) -> Git | None:
        holding = (path for path, branch in self.repo.worktrees().items() if branch == self.name)
        return next((self.repo.at(path) for path in holding if path.exists()), None)

    def unsafe(self) -> str | None:
        """A rebase detaches HEAD, so every checkout that might be on the base is asked."""
        return _unsafe(self.repo, self.checkout())

    def obstacle(self, old: str, new: str) -> Hindrance | None:
        """Why the base cannot be moved now; None if it can."""
        git = self.checkout()
        if hindrance := self._hindrance(git):
            return hindrance
        return _in_the_way(_overlap(git, old, new).clashing) if git else None

    def _locks(self, git: Git | None) -> list[Path]:
        return [*ref_locks(self.repo, f"refs/heads/{self.name}"), *(checkout_locks(git) if git else [])]

    def _hindrance(self, git: Git | None) -> Hindrance | None:
        if unsafe := _unsafe(self.repo, git):
            return Hindrance(unsafe, shared=True)
        for lock in self._locks(git):
            with suppress(FileNotFoundError, NotADirectoryError):
                if abs(time.time() - lock.stat().st_mtime) < LOCK_PATIENCE:
                    raise GitError.held(lock)
                return Hindrance(str(GitError.held(lock)), shared=True)
        return None

    def advance(
        self, old: str, new: str, may_carry: Callable[[str], bool], tell: Callable[[str], None]
    ) -> Hindrance | None:
        """Fast-forwards the base, or changes nothing. Edits to the files that it may carry do not stop it."""
        git, claim = self.checkout(), LockClaim(self.repo, "base")
        if hindrance := self._hindrance(git):
            return hindrance
        if git is None:
            self._advance_unseen(old, new, claim)
            return None
        overlap = _overlap(git, old, new)
        carried = [name for name in overlap.carriable if may_carry(name)]
        if hindrance := _in_the_way(overlap.clashing.difference(carried)):
            return hindrance
        following = _submodules_that_follow(git, old, new)
        move = BaseMove(os.path.relpath(git.folder, self.repo.folder), old, new, overlap.alike, carried)
        move.begin(self.repo)
        try:
            with claim.on(self._locks(git)):
                hiding = [name for name in sorted(carried) if not take_in_change(git, name, old, new)]
                if carried:  # git leaves a file alone if the index already has its new version.
                    git("reset", "--quiet", *PATHS_ON_STDIN, new, input=literally(carried))
                options = ("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
                git.durably("merge", *options, "--no-verify-signatures", new)
        except (GitError, OSError):
            note_writing(self.repo)
            with suppress(GitError, OSError):  # The next attempt mends it.
                mend_cut_move(self.repo)
            raise
        move.end(self.repo, overlap.incoming)
        if hiding:
            tell(
                f"Your uncommitted version of {some_of(hiding)} hides what {new[:7]} brought to {self.name}. "
                "Compare them with `git diff` before you commit."
            )
        if following:
            git.attempt("submodule", "--quiet", "update", "--recursive", "--", *following, timeout=60)
        return None

    def _advance_unseen(self, old: str, new: str, claim: LockClaim) -> None:
        """No checkout is on the base, but one may be on its way there."""
        if index_lock(self.repo).exists() and may_be_switching(self.repo, self.name):
            raise GitError.held(index_lock(self.repo))
        with claim.on(self._locks(None)):
            self._set_tip(old, new)
        await_switch(self.repo, self.name)
        if git := self.checkout():  # This changes nothing if the switch saw the move.
            git.attempt("update-index", "-q", "--refresh")
            git.attempt("read-tree", "-m", "-u", old, new)

    def adopt(self, old: str, new: str) -> None:
        """Moves the base to a commit of files that the checkout has. Cut short, it only stages them."""
        with LockClaim(self.repo, "base").on(self._locks(self.repo)):
            self.repo("reset", "--quiet", *PATHS_ON_STDIN, new, input=literally(self.repo.changed(old, new)))
            self._set_tip(old, new)

    def _set_tip(self, old: str, new: str) -> None:
        self.repo.durably("update-ref", "-m", "wavedeck", f"refs/heads/{self.name}", new, old)


def _unsafe(*checkouts: Git | None) -> str | None:
    for git in checkouts:
        if git and (operation := git.unfinished_operation()):
            return f"{git.folder} is in the middle of a {operation}. Finish or abort it."
    return None


@dataclass(frozen=True)
class _Overlap:
    """Of a move with the operator's uncommitted changes."""

    incoming: list[str]
    clashing: set[str]
    carriable: list[str]  # Those of `clashing` that have one edited version, and that the move keeps.
    alike: list[str]  # Already as the move would leave them.


def _overlap(git: Git, old: str, new: str) -> _Overlap:
    incoming = versions(git, "diff-tree", "-r", old, new)
    folders = {str(parent) for name in incoming for parent in PurePosixPath(name).parents}
    changes = git.uncommitted()
    touched = {
        name
        for name in changes
        if name in incoming
        or name in folders
        or any(str(up) in incoming for up in PurePosixPath(name).parents)
    }
    # An ignored file is in no status, and may be the only copy.
    touched |= {name for name, (was, _) in incoming.items() if was.absent and (git.folder / name).is_file()}
    clashing = touched and (touched & _unlike(git, new)).difference(git.submodules_among(touched))
    carriable = [
        name
        for name in clashing
        if name in incoming and _stays_a_file(*incoming[name])
        if changes.get(name, "??") in ("??", " M", "M ", "A ", " A")
    ]
    return _Overlap(list(incoming), clashing, carriable, sorted(touched - clashing))


def _stays_a_file(old: Version, new: Version) -> bool:
    return not new.absent and (old.absent or old.mode[:2] == new.mode[:2])


def _in_the_way(names: set[str]) -> Hindrance | None:
    if not names:
        return None
    named = some_of(sorted(names))
    return Hindrance(
        f"Your uncommitted changes to {named} are in the way. Commit, stash or move them.", shared=False
    )


def _submodules_that_follow(git: Git, old: str, new: str) -> list[str]:
    """Those that the move changes, and that the operator has not."""
    moving = git.submodules_among(git.changed(old, new)) if (git.folder / ".gitmodules").exists() else []
    return [f":(literal){name}" for name in moving if not git.uncommitted(name)]


def _unlike(git: Git, commit: str) -> set[str]:
    """The files that are not already just as the commit has them, in both the index and the checkout."""
    staged = git.run("diff-index", "--cached", "-z", "--name-only", commit).fields
    return {*staged, *(name for name, status in git.uncommitted().items() if status[1] != " ")}


def _default_name(repo: Git) -> str:
    theirs = repo.attempt("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD").text
    usual = (theirs.removeprefix("refs/remotes/origin/"), "main", "master")
    return next((name for name in usual if name and repo.tip(name)), None) or repo.current_branch() or "main"
