"""Connects a damaged, moved or copied worktree to its repository again."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from ...folders import EXCHANGE
from ..trees import copy_tree, delete_tree, is_real_folder, move_tree, names_in, remove_if_empty
from . import worktree_entries
from .command import Git
from .places import FolderPlace
from .worktree_entries import RECORD
from .worktree_record import WorktreeRecord
from .worktree_sandbox import WorktreeSandbox


class Mendable(Protocol):
    """What mending needs of a Worktree."""

    repo: Git
    place: FolderPlace
    spare: Path
    sandbox: WorktreeSandbox
    tell: Callable[[str], None]

    @property
    def folder(self) -> Path: ...
    @property
    def git(self) -> Git: ...
    def entries(self) -> list[Path]: ...
    def record(self) -> WorktreeRecord | None: ...
    def keep(self, record: WorktreeRecord) -> None: ...
    def kept_folder(self) -> Path: ...
    def see_everything(self) -> None: ...


def holds_files(folder: Path) -> bool:
    return bool({*names_in(folder)} - {".git", EXCHANGE}) or is_real_folder(folder / ".git")


def mend_folder(worktree: Mendable) -> bool:
    source = worktree.place.original or worktree.folder
    if not is_real_folder(source) or not holds_files(source):
        return False
    entry = next(
        (e for e in worktree.entries() if (e / RECORD).exists() and worktree_entries.is_complete(e)), None
    )
    marker = worktree.folder / ".git"
    if worktree.place.is_scratch and (worktree.place.original or marker.is_dir() or not entry):
        return False
    if entry and worktree.place.original:
        _copy_from(worktree, source, entry)
    elif not entry and (worktree.place.original or not WorktreeRecord.read(worktree.spare)):
        return False
    was_lost = not marker.is_file()
    if is_real_folder(marker):  # `git init` is what an agent tries when the file has gone.
        moved = move_tree(marker, worktree.kept_folder() / "replaced.git")
        worktree.tell(f"A repository had taken the place of the worktree's .git file. It is kept in {moved}")
    if entry:
        worktree_entries.connect(entry, worktree.git)
    elif not _register_again(worktree):
        return False
    worktree.place = worktree.place.claim()
    worktree.place.put_link()
    worktree.sandbox.provide()
    if was_lost:
        _restore_if_wiped(worktree)
    return True


def _copy_from(worktree: Mendable, original: Path, entry: Path) -> None:
    """A copy of a repository gets a copy of the work, and an environment of its own."""
    record = WorktreeRecord.read(entry / RECORD) or WorktreeRecord(filled=True)
    worktree.place.make_room()
    delete_tree(worktree.folder)  # An earlier attempt's. It is claimed only once it is whole.
    copy_tree(original, worktree.folder)
    for name in (EXCHANGE, *record.made):
        if (worktree.folder / name).parent.resolve().is_relative_to(worktree.folder):
            delete_tree(worktree.folder / name)
    record.set_up = False
    record.write(entry / RECORD)


def _register_again(worktree: Mendable) -> bool:
    """After `git worktree prune`, which forgets a worktree that has lost its `.git` file."""
    stand_in = worktree.folder.parent / ".mending" / worktree.folder.name
    record = WorktreeRecord.read(worktree.spare)
    branch = record.branch_in(worktree.folder) if record else ""
    if not record or not worktree.repo.tip(branch) or (worktree.folder / ".gitmodules").exists():
        return False
    for entry in [*worktree.entries(), *worktree_entries.entries_for(worktree.place.common, [stand_in])]:
        delete_tree(entry)
    delete_tree(stand_in)
    if made := worktree.repo.succeeds("worktree", "add", "--quiet", "--no-checkout", str(stand_in), branch):
        worktree.repo.at(stand_in)("read-tree", "HEAD")
        worktree_entries.connect(Git(stand_in).own_folder().resolve(), worktree.git)
        worktree.see_everything()
        worktree.keep(record)
    delete_tree(stand_in)
    remove_if_empty(stand_in.parent)
    return made


def _restore_if_wiped(worktree: Mendable) -> None:
    """If most files went with the `.git` file, the folder was deleted, and that is nobody's change."""
    tracked = worktree.git.run("ls-files", "-z").fields
    missing = [name for name in tracked if not os.path.lexists(worktree.folder / name)]
    if len(missing) * 2 > len(tracked) and (record := worktree.record()):
        worktree.git("checkout-index", "-u", "-z", "--stdin", input=os.fsencode("\0".join(missing)))
        worktree.git.attempt("submodule", "--quiet", "update", "--init", "--recursive")
        record.set_up = False
        worktree.keep(record)
