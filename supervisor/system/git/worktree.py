"""A linked worktree of wavedeck's making: adding, resetting and removing it."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from ...errors import Refusal
from ...folders import EXCHANGE, WORKTREES
from ..sandbox.confinement import Confinement, Refused
from ..trees import delete_tree, is_real_folder, move_tree, remove_if_empty
from . import hidden_edits, leftovers, places, salvage, worktree_entries, worktree_locks
from .command import WRITING, Git, GitError
from .lent_config import SENT_CONFIG
from .private_git import PrivateGit, lend_submodules
from .worktree_entries import RECORD
from .worktree_locks import changing_shared_files
from .worktree_mending import holds_files, mend_folder
from .worktree_record import WorktreeRecord
from .worktree_sandbox import WorktreeSandbox

IGNORED = (f"/{WORKTREES}/", f"/{EXCHANGE}/")


class Worktree:
    def __init__(
        self,
        repo: Git,
        folder: str,
        confinement: Confinement,
        tell: Callable[[str], None] = lambda text: None,
        refused: Refused = lambda refusal: None,
    ) -> None:
        """`folder` is the engine's name for it. `tell` hears of whatever is kept or mended."""
        self.repo, self.confinement, self.tell = repo, confinement, tell
        self.place = places.locate(repo.folder, folder)
        self._common, self.spare = self.place.common, self.place.note.with_suffix(".record")
        self.sandbox = WorktreeSandbox(self, refused)

    @property
    def folder(self) -> Path:
        return self.place.path

    @property
    def entry(self) -> Path:
        """In the repository's `.git/worktrees`. No sandbox can write it."""
        return Git(self.folder).own_folder().resolve()

    @property
    def git(self) -> Git:
        return self.sandbox.git

    def sync(self, branch: str) -> None:
        """Afterwards the repository and a confined worktree agree about the branch."""
        if self.exists() and (private := self.sandbox.provide()):
            self._sync(private, self.git, branch)

    def _sync(self, private: PrivateGit, git: Git, branch: str) -> None:
        """An agent or a power cut may have damaged the git folder. The files are then all that is needed."""
        for _ in range(2):  # `git gc` may have pruned what had just come out.
            try:
                private.sync(git, branch)
                return
            except GitError as error:
                if error.shortage or error.locked or not git.at(Path("/")).succeeds("version"):
                    raise
                fault = error
        kept = move_tree(private.folder, self.kept_folder() / "damaged.git")
        self.tell(f"The sandbox's git folder was damaged, and is kept in {kept}. No file is lost. {fault}")
        self.sandbox.provide()

    def export(self, commit: str) -> str:
        """Makes sure that the repository has a commit that was made here."""
        if private := self.sandbox.private:
            private.export(self.git, commit)
        return commit

    def exists(self) -> bool:
        """Mends one that has lost its `.git` file, or whose repository has been moved or copied."""
        if worktree_entries.is_connected(self._common, self.folder):
            return True
        with WRITING:
            return worktree_entries.is_connected(self._common, self.folder) or mend_folder(self)

    def record(self) -> WorktreeRecord | None:
        if not self.exists():
            return None
        own = self.entry
        if record := WorktreeRecord.read(own / RECORD) or WorktreeRecord.read(self.spare):
            return record
        made_by_us = (own / RECORD).exists() or self.place.is_claimed
        return WorktreeRecord(filled=True) if made_by_us and (own / "index").exists() else None

    def keep(self, record: WorktreeRecord) -> None:
        if record.filled and not self.place.is_scratch:
            self.spare.parent.mkdir(exist_ok=True)
            record.write(self.spare, durable=True)
        record.write(self.entry / RECORD)

    def kept_folder(self) -> Path:
        return salvage.kept_folder(self._common, self.folder.name)

    def ensure_on_branch(self, branch: str, start: str) -> None:
        """Makes whatever is missing. The branch begins at `start` only if it does not exist."""
        record = self.record()
        if record and record.filled:
            return
        if record:
            try:
                self._fill(branch)
                return
            except GitError:  # As after half a clone of a submodule.
                self._clear_away(record)
        elif self.exists() and (self.entry / "index").exists():
            self.keep(WorktreeRecord(filled=True, branch=branch))
            return
        worktree_locks.clear_branch_lock(self.repo, branch)
        if self.repo.tip(branch):
            self._add(branch, branch=branch)
        else:
            self._add(start, "--no-track", "-b", branch, branch=branch)
        self._fill(branch)

    def _fill(self, branch: str) -> None:
        self.make_usable()
        self.git("checkout", "--quiet", "--force")
        self.update_submodules("--force")
        if private := self.sandbox.private:
            private.outer("read-tree", "HEAD")
        self.keep(WorktreeRecord(filled=True, branch=branch))

    def reset_to(self, commit: str) -> None:
        """For a scratch checkout: leaves exactly the commit's files."""
        if self.place.is_inside:
            self.discard()
            self.place = self.place.outside()
        used_before = self.record()
        if used_before and self._cannot_be_reset():
            self.discard()
        try:
            self._reset_to(commit)
        except (GitError, OSError):
            if not used_before:
                raise
            self.discard()
            self._reset_to(commit)

    def _cannot_be_reset(self) -> bool:
        was_confined = PrivateGit(self.repo, self.entry, "").exists()
        if was_confined or self.confinement.on:
            return was_confined != self.confinement.on
        return hidden_edits.hides_any(self.git)  # A checkout would pass over those files.

    def _reset_to(self, commit: str) -> None:
        if not self.record():
            self._add(commit, "--detach")
        elif private := self.sandbox.private:  # Nothing that ran here is left, in git or in the home folder.
            private.outer("update-ref", "--no-deref", "HEAD", commit)
            leftovers.sweep(self.folder, private.outer, commit, submodules_too=True)
            delete_tree(self.entry / "modules")
            private.delete()
            delete_tree(self.place.private)
        else:
            leftovers.put_index_back(self.entry)
            leftovers.sweep(self.folder, self.git, commit, submodules_too=False)
        self.make_usable()
        private = self.sandbox.private
        git = self.git.without_hooks() if private else self.git
        git.with_settings(*leftovers.DISTRUST)("checkout", "--quiet", "--force", "--detach", commit)
        if private:
            private.save_index()
        else:
            leftovers.keep_index(self.entry)
            self.git("clean", "--quiet", "-ffdx")  # After a hook, or a submodule that has gone.
        if self.update_submodules("--force"):
            self.git("submodule", "--quiet", "foreach", "--recursive", "git clean -qffdx")

    def make_usable(self, branch: str | None = None) -> None:
        """Puts right what a kill, a power cut or `git clean` in the main checkout may have left."""
        private, own = self.sandbox.provide(), self.git.own_folder()
        self.drop_stale_locks(branch)
        self.sandbox.lend_settings()
        if private and not self.confinement.on:
            self._end_confinement(private, branch)
            private, own = None, self.entry
        if not private and (self._common / SENT_CONFIG).exists():
            lend_submodules(self.repo, own)
        if not private and (keys := self._common / "git-crypt").is_dir():
            # It looks in the worktree's own git folder. Through a link, locking would delete the user's key.
            shutil.copytree(keys, own / keys.name, dirs_exist_ok=True, copy_function=_copy_anew)
        if branch:
            _replace_lost_index(self.git, own / "index")
            if private:
                _replace_lost_index(private.outer, self.entry / "index")
            self.sync(branch)
        self.place.put_link()

    def _end_confinement(self, private: PrivateGit, branch: str | None) -> None:
        """The operator has turned the sandbox off, perhaps as it cannot start."""
        git = Git(self.folder, self.confinement.local, GIT_DIR=str(private.folder)).without_hooks()
        if branch:
            self._sync(private, git, branch)
        if private.exists():
            self._tell_kept(private.keep_side_work(git, self.folder.name))
            private.hand_back()

    def _tell_kept(self, branches: list[str]) -> None:
        for branch in branches:
            self.tell(f"Kept commits that were on no branch of the repository, as the branch {branch}")

    def drop_stale_locks(self, branch: str | None = None) -> None:
        """An agent or a gate that is ended in the middle of a git command leaves its locks."""
        for folder in {self.entry, self.git.own_folder()}:
            worktree_locks.clear_own_locks(self.git, folder)
        if branch:
            worktree_locks.clear_branch_lock(self.repo, branch)

    def update_submodules(self, *options: str) -> bool:
        if has_some := (self.folder / ".gitmodules").exists():
            with changing_shared_files(self.repo):  # It writes to the shared config. The clones do not.
                self.git("submodule", "--quiet", "init")
            self.git("submodule", "--quiet", "update", "--init", "--recursive", *options)
        return has_some

    def _add(self, start: str, *options: str, branch: str = "") -> None:
        with changing_shared_files(self.repo):
            self._ignore_our_folders()
            self._move_remains()
            self._forget()
            self.place = self.place.outside().claim()
            self.repo("worktree", "add", "--quiet", "--no-checkout", *options, str(self.folder), start)
            self.see_everything()
            self.keep(WorktreeRecord(branch=branch))
        self.place.empty_trash()

    def see_everything(self) -> None:
        """git copies the main checkout's sparseness, but a gate must see the whole commit."""
        (self.entry / "info/sparse-checkout").unlink(missing_ok=True)

    def _ignore_our_folders(self) -> None:
        exclude = self._common / "info/exclude"
        present = exclude.read_bytes().splitlines() if exclude.exists() else []
        if missing := [line for line in IGNORED if line.encode() not in present]:
            exclude.parent.mkdir(exist_ok=True)
            with exclude.open("a") as file:
                file.write("\n" + "\n".join(missing) + "\n")

    def entries(self) -> list[Path]:
        place = self.place
        gone = [] if is_real_folder(place.link) else [place.link]  # One that lay in the checkout.
        found = worktree_entries.entries_for(self._common, [place.path, place.original or place.path, *gone])
        if place.is_inside and not found and (named := worktree_entries.entry_of(self.folder)):
            moved = self._common / "worktrees" / named.name  # It came along with the repository.
            if (moved / RECORD).exists() and str(worktree_entries.folder_of(moved)).endswith(place.name):
                return [moved]
        return found

    def _move_remains(self) -> None:
        """What remains of a worktree that cannot be mended may hold work."""
        if self.place.is_scratch or not (self.folder.is_file() or holds_files(self.folder)):
            self.place.throw_away()
        else:
            moved = move_tree(self.folder, self.kept_folder() / "remains")
            if is_real_folder(moved) and (moved / ".git").is_file():
                (moved / ".git").unlink()  # It would lead to the new worktree's index.
            self.tell(f"Its worktree was damaged. What was left of it is kept in {moved}")

    def _forget(self) -> None:
        """Drops git's entry for this one worktree, once its folder has gone."""
        for entry in self.entries():
            record = WorktreeRecord.read(entry / RECORD) or WorktreeRecord.read(self.spare)
            record = record or WorktreeRecord(filled=(entry / "index").exists())
            if record.filled and not self.place.is_scratch and worktree_entries.is_complete(entry):
                name = self.folder.name
                private = PrivateGit(self.repo, entry, self.confinement.base)
                self._tell_kept(
                    salvage.keep_unreachable(self.repo, name, salvage.detached_tips(private.outer))
                )
                if private.exists():
                    git = self.git.at(entry, GIT_DIR=str(entry))
                    self._sync(private, git, record.branch_in(self.folder))
                if private.exists():
                    self._tell_kept(private.keep_side_work(git, name))
                for store in salvage.keep_submodule_commits(self.git, entry, self._common, name):
                    self.tell(
                        f"Kept a submodule's unpushed commits in {store}. See `git log --all --reflog` there"
                    )
            (entry / "gitdir").unlink(missing_ok=True)  # First, so that git never meets half an entry.
            delete_tree(entry)
        remove_if_empty(self._common / "worktrees")
        self.spare.unlink(missing_ok=True)

    def remove(self) -> None:
        """For a ticket's worktree with no unsaved work. What exists nowhere else is kept."""
        record = self.record()
        if not record and not self.place.is_claimed and holds_files(self.folder):
            raise Refusal(f"{self.folder} is not a worktree that wavedeck made")
        self._clear_away(record)

    def _clear_away(self, record: WorktreeRecord | None) -> None:
        self.sandbox.provide()
        if record and (paths := salvage.OnlyCopies(self.git, record, self.repo.folder).find()):
            names = salvage.keep_files(self.git, paths, self.kept_folder())
            self.tell(f"Kept what is in no commit, in {self.kept_folder()}: {salvage.some_of(names)}")
        self._take_down(self.place.throw_away if record else self._move_remains)

    def discard(self) -> None:
        """Removes a scratch checkout, even if a gate has left files in it that are read-only or root's."""
        if not self.place.is_inside or not self.folder.exists() or self.entries():
            self._take_down(self.place.throw_away)

    def _take_down(self, remove_folder: Callable[[], None]) -> None:
        with changing_shared_files(self.repo):
            if self.place.is_inside:
                self.exists()  # Its entry is found by its `.git` file, if the repository has moved.
            remove_folder()
            self._forget()
        self.place.empty_trash()
        with WRITING:
            self.place.release()


def _replace_lost_index(git: Git, index: Path) -> None:
    if not (index.exists() and index.stat().st_size):
        index.unlink(missing_ok=True)
        git.attempt("read-tree", "HEAD")


def _copy_anew(source: str, target: str) -> None:
    if not os.path.exists(target) or Path(source).read_bytes() != Path(target).read_bytes():
        Path(target).unlink(missing_ok=True)
        shutil.copy2(source, target)
