"""Records a move of the base before it is made, and mends the checkout if it is cut short.

git moves the files, then the index, then the branch. The branch decides: whatever the move left that
disagrees with it is put as the branch has it. A file that anyone else has written is left alone.
"""

import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ..files import write_atomically
from .command import PATHS_ON_STDIN, WRITING, Git, literally
from .own_locks import SLACK, LockClaim, checkout_locks
from .raw_diff import Version, versions

SUBMODULE = "160000"
SECTOR = 512


@dataclass(frozen=True)
class BaseMove:
    folder: str  # Of the checkout, relative to the repository's root.
    old: str
    new: str
    staged: list[str]  # What the operator had already made just as `new` has it.
    edited: list[str]  # What holds the operator's edits, and moves in the index alone.

    def begin(self, repo: Git) -> None:
        write_atomically(journal_file(repo), json.dumps(asdict(self)).encode(), durable=True)

    def end(self, repo: Git, written: Iterable[str]) -> None:
        """git does not wait for a checkout's files to reach the disk."""
        for name in written:
            with suppress(OSError):
                handle = os.open(
                    repo.folder / self.folder / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                )
                try:
                    os.fsync(handle)
                finally:
                    os.close(handle)
        _sign_of_writing(repo).unlink(missing_ok=True)
        journal_file(repo).unlink()


def journal_file(repo: Git) -> Path:
    return repo.common_folder() / "wavedeck-move.json"


def _sign_of_writing(repo: Git) -> Path:
    return journal_file(repo).with_suffix(".writing")


def note_writing(repo: Git) -> None:
    """From now on the times of folders do not tell who removed a file, since it may have been us."""
    with suppress(OSError):
        _sign_of_writing(repo).touch()


def mend_cut_move(repo: Git) -> list[str]:
    """Finishes or undoes a move that was cut short, and returns the files that it put right.

    Runs no command if there was none.
    """
    journal, claim = journal_file(repo), LockClaim(repo, "base")
    with WRITING:
        active = claim.last_active()
        claim.clear()
        if not journal.exists():
            return []
        move, began = BaseMove(**json.loads(journal.read_bytes())), journal.stat().st_mtime
        git, mended = repo.at((repo.folder / move.folder).resolve()), []
        if (git.folder / ".git").exists() and _still_has(git, move):
            if git.unfinished_operation():
                return []  # The index is the operator's for now.
            mended = _Mender(git, move, began, (active or began) + SLACK).mend(claim)
        move.end(repo, mended)
        return mended


def _still_has(git: Git, move: BaseMove) -> bool:
    return all(git.resolve(f"{commit}^{{commit}}") for commit in (move.old, move.new))


@dataclass(frozen=True)
class _Mender:
    git: Git
    move: BaseMove
    began: float
    ended: float

    def mend(self, claim: LockClaim) -> list[str]:
        git, move = self.git, self.move
        moved = versions(git, "diff-tree", "-r", move.old, move.new)
        since = versions(git, "diff-tree", "-r", move.old, "HEAD")
        unlike_old, unlike_new = set(since), set(git.changed(move.new, "HEAD"))
        # For each path: how the branch has it, and how the other end of the move does.
        sides = {
            name: (new, old) if name in unlike_old else (old, new)
            for name, (old, new) in moved.items()
            if name not in move.staged and not (name in unlike_old and name in unlike_new)
        }
        staged = versions(git, "diff-index", "--cached", "HEAD")
        sides = {name: two for name, two in sides.items() if name not in staged or staged[name] == two}
        dirty = git.uncommitted()
        # git writes in order, so a file that is missing beyond one that it never reached is not its doing.
        unreached = (
            n for n, (old, new) in moved.items() if n in sides and self._was_passed_over(n, old, new)
        )
        frontier = None if unlike_old.issuperset(moved) else next(unreached, None)
        beyond = (name for name, (_, new) in moved.items() if frontier and name > frontier and not new.absent)
        deleted = {name for name in beyond if dirty.get(name) == " D"}
        # git removes files before it writes any.
        wrote = any(self._was_written(name) for name in moved if name not in move.edited)
        debris = [
            name
            for name, (right, wrong) in sides.items()
            if (name in dirty or right.absent)  # An ignored file is in no status.
            and name not in move.edited
            and name not in deleted
            and SUBMODULE not in (right.mode, wrong.mode)
            and self._is_debris(name, wrong, moved[name][1], wrote)
        ]
        mended = [name for name in debris if name in dirty or os.path.lexists(git.folder / name)]
        if mended:
            note_writing(git)
        for name in debris:  # First, since it makes room on a full disk.
            self._remove(name)
        # `git merge` reads the index before it locks it, and so may undo there a commit of that instant.
        stale = [
            n
            for n, (old, now) in since.items()
            if staged.get(n) == (now, old) and dirty.get(n, "  ")[1] != " "
        ]
        if unstage := [*(name for name in sides if name in staged), *stale]:
            with claim.on(checkout_locks(git)):
                git("reset", "--quiet", *PATHS_ON_STDIN, "HEAD", input=literally(unstage))
        self._restore([name for name in debris if not sides[name][0].absent])
        return mended

    def _was_written(self, name: str) -> bool:
        path = self.git.folder / name
        return path.is_file() and self.began <= path.lstat().st_ctime <= self.ended

    def _was_passed_over(self, name: str, old: Version, new: Version) -> bool:
        path = self.git.folder / name
        rewritten = not (old.absent or new.absent or name in self.move.edited)
        return rewritten and path.is_file() and path.lstat().st_ctime < self.began

    def _is_debris(self, name: str, wrong: Version, new: Version, wrote: bool) -> bool:
        path = self.git.folder / name
        if path.parent.resolve() != path.parent:
            return not wrong.absent or wrong == new  # A link has taken its folder's place.
        if not os.path.lexists(path) or (path.is_dir() and not path.is_symlink()):
            ours = wrong == new and ((wrote and new.absent) or _sign_of_writing(self.git).exists())
            return ours or self._last_change(path) <= self.ended
        facts = path.lstat()
        late = facts.st_mtime > self.ended
        if wrong == new and facts.st_ctime < self.began:
            return False
        content = os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()
        if not wrong.absent and self._is_whole(name, content, wrong):
            return wrong == new or not late
        # A write stops at the end of a block or anywhere at all, and a person at the end of a line.
        if new.absent or (late and content.endswith(b"\n") and len(content) % SECTOR):
            return False
        whole = self._checked_out(name, new)
        return content != whole and whole.startswith(content.rstrip(b"\0"))

    def _last_change(self, path: Path) -> float:
        return next(folder for folder in path.parents if folder.is_dir()).stat().st_mtime

    def _is_whole(self, name: str, content: bytes, version: Version) -> bool:
        digest = version.digest(len(content))
        digest.update(content)
        return digest.hexdigest() == version.blob or content == self._checked_out(name, version)

    def _checked_out(self, name: str, version: Version) -> bytes:
        return self.git.run("cat-file", "--filters", f"--path={name}", version.blob).out

    def _remove(self, name: str) -> None:
        path = self.git.folder / name
        if path.parent.resolve() == path.parent and (path.is_symlink() or path.is_file()):
            path.unlink()
        with suppress(OSError):
            for folder in path.parents[: name.count("/")]:
                folder.rmdir()

    def _restore(self, names: list[str]) -> None:
        """Each file appears whole or not at all, and never in another's place."""
        drafts = self.git.own_folder().resolve() / "wavedeck-restored"
        try:
            if names:
                listed = os.fsencode("\0".join(names))
                self.git("checkout-index", "--force", f"--prefix={drafts}/", "-z", "--stdin", input=listed)
            for name in names:
                path = self.git.folder / name
                if path.parent.resolve() == path.parent and not os.path.lexists(path):
                    with suppress(FileExistsError, NotADirectoryError):
                        path.parent.mkdir(parents=True, exist_ok=True)
                        shutil.move(drafts / name, path)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
