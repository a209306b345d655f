"""Tells the files that copying and setup put in a worktree from the work that is done there."""

import hashlib
import math
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from ...folders import EXCHANGE, LINKED
from ..trees import changed_at, delete_tree, files_under, is_real_folder, lies_in
from . import caches, checkout_artefacts, hidden_edits, salvage, saved_work
from .command import PATHS_ON_STDIN, Git, literally
from .copied_files import Copier
from .heartbeat import Heartbeat
from .worktree import Worktree
from .worktree_record import WorktreeRecord


def copy_in(worktree: Worktree, patterns: Sequence[str]) -> list[Path]:
    """Copies files from the main checkout, but never over what the commit holds. Returns the copies."""
    if not patterns:
        return []
    (copier := Copier(worktree)).copy_matching(patterns)
    record = _record(worktree)
    if record.before_setup and (earlier := set(record.before_setup).intersection(copier.present)):
        # The record of an earlier copying was lost, and a secret must not pass for work.
        record.before_setup = [name for name in record.before_setup if name not in earlier]
        worktree.keep(record)
    return [*(worktree.folder / name for name in copier.copies), *files_under(worktree.folder / LINKED)]


def begin_setup(worktree: Worktree) -> None:
    """Notes what is already changed, and saves the work among it."""
    end_cut_setup(worktree)
    record, changes = _record(worktree), worktree.git.uncommitted(ignored=True)
    ours = _left_by_setup(worktree, changes)
    record.before_setup = [name for name in changes if name not in ours]
    # `set_up_at` is about to move past whatever has been written since the last setup.
    top, names = worktree.folder, {*changes, *record.made, *hidden_edits.edited_unseen(worktree.git)}
    files = (path for name in names for path in files_under(top / name))
    since = (str(path.relative_to(top)) for path in files if changed_at(path) > record.set_up_at)
    record.written = sorted({*record.written, *since})
    if names or record.set_up_at:  # A new worktree holds no work.
        work = {name: status for name, status in changes.items() if name not in ours and status != "!!"}
        only = salvage.OnlyCopies(worktree.git, record, worktree.repo.folder).find()
        saved_work.save_work(worktree, [*_edits(worktree.git, work), *only])
    Heartbeat(worktree, "setup").start()
    worktree.keep(record)


def _edits(git: Git, changes: dict[str, str]) -> Iterator[Path]:
    """Of a submodule, only what is uncommitted in it."""
    submodules = git.submodules_among(changes)
    for name, status in changes.items():
        if name in submodules:
            inner = git.at(git.folder / name)
            yield from _edits(inner, inner.uncommitted())
        elif status != "??" or not caches.is_remade(git.folder, name):
            yield git.folder / name


def keep_submodule_edits(worktree: Worktree) -> None:
    """Before it goes with work in it. No snapshot of the worktree holds them."""
    git = worktree.git
    inner = dict.fromkeys(git.submodules_among(unsaved_work(worktree)), " M")
    if paths := list(filter(os.path.lexists, _edits(git, inner))):
        names = salvage.keep_files(git, paths, kept := worktree.kept_folder())
        worktree.tell(f"Kept the edits in its submodules, in {kept}: {salvage.some_of(names)}")


def end_cut_setup(worktree: Worktree) -> None:
    """What was changed after a setup was killed is a person's doing."""
    until = Heartbeat(worktree, "setup").last_sign_of_life() or math.inf
    if _record(worktree).before_setup is not None:
        end_setup(worktree, succeeded=False, until=until)
    else:  # Its record may have been lost.
        saved_work.put_work_back(worktree, until)


def end_setup(worktree: Worktree, *, succeeded: bool, until: float = math.inf) -> None:
    """Ignored files are noted too, since a ticket may change what is ignored."""
    saved_work.put_work_back(worktree, until)
    record, now = _record(worktree), time.time()
    if record.before_setup is not None:
        known = {*record.before_setup, *record.made}
        for name, status in worktree.git.uncommitted(ignored=True).items():
            if name in known or (until < now and _is_later(worktree.folder / name, until)):
                continue
            if status in ("??", "!!"):
                record.made.append(name)
            else:
                record.altered[name] = _digest(worktree, name)
        record.set_up_at = min(now, until)
    record.set_up, record.before_setup = succeeded, None
    worktree.keep(record)


def _is_later(path: Path, moment: float) -> bool:
    return min(map(changed_at, files_under(path)), default=0) > moment


def made_among(worktree: Worktree, names: Iterable[str]) -> list[str]:
    record = _record(worktree)
    made, written = set(record.made), set(record.written)

    def is_made(name: str) -> bool:
        if name in made or name.startswith(f"{EXCHANGE}/"):
            return True
        path = worktree.folder / name
        within = name not in written and any(f"{folder}/" in made for folder in PurePosixPath(name).parents)
        return within and not (os.path.lexists(path) and path.lstat().st_mtime > record.set_up_at)

    return list(filter(is_made, names))


def setup_files_among(worktree: Worktree, names: Iterable[str]) -> set[str]:
    """What is nobody's work: setup's files, and those that git calls modified just as it checked them out."""
    ours = _left_by_setup(worktree, listed := list(names))
    return ours | checkout_artefacts.artefacts_among(worktree.git, set(listed) - ours)


def _left_by_setup(worktree: Worktree, names: Iterable[str]) -> set[str]:
    """What setup made, and the tracked files that are still just as it left them."""
    altered, listed = _record(worktree).altered, list(names)
    untouched = (name for name in listed if name in altered and _digest(worktree, name) == altered[name])
    return {*made_among(worktree, listed), *untouched}


def unsaved_work(worktree: Worktree) -> list[str]:
    changes = worktree.git.uncommitted()
    ours = setup_files_among(worktree, changes)
    return [name for name in changes if name not in ours]


def tree_of_work(worktree: Worktree) -> str:
    """The tree of the work as it stands, made without touching the agent's index."""
    with worktree.git.scratch() as scratch:
        git = worktree.git.at(GIT_INDEX_FILE=f"{scratch}/index")
        git("read-tree", "HEAD")
        git.stage(unsaved_work(worktree))
        return git("write-tree")


def give_way_to(worktree: Worktree, commit: str) -> None:
    """Before a merge: clears the names that it brings, and undoes what setup did to the files it changes."""
    git, options = worktree.git, ("--name-only", "-z", "--no-renames", "--diff-filter=d")
    vacate(worktree, git.attempt("diff", *options, f"HEAD...{commit}", "--").fields)
    record = _record(worktree)
    suspects = record.altered.keys() & git.changed("HEAD", commit) if record.altered else ()
    if clashing := _left_by_setup(worktree, suspects):
        git("checkout", "--quiet", *PATHS_ON_STDIN, "HEAD", input=literally(list(clashing)))
        record.altered = {name: was for name, was in record.altered.items() if name not in clashing}
        worktree.keep(record)
    checkout_artefacts.hide_artefacts(git)


def vacate(worktree: Worktree, incoming: Iterable[str]) -> None:
    """Moves away what is untracked where git is about to write: it overwrites ignored files unasked."""
    top, record = worktree.folder, _record(worktree)
    tracked = set(worktree.git.run("ls-files", "-z").fields)
    new, found = set(incoming) - tracked, set[Path]()
    for name in map(Path, new):
        obstacle = next((above for above in reversed(name.parents) if not is_real_folder(top / above)), name)
        there = files_under(top / obstacle) if lies_in(top, top / obstacle) else ()
        found.update(path for path in there if str(path.relative_to(top)) not in tracked)
    remade = set(filter(salvage.SetupOutput(top, record).holds, found))
    _keep_overwritten(worktree, sorted(found - remade))
    for path in remade:
        delete_tree(path, top)
    if not new.isdisjoint(record.made):
        record.made = [name for name in record.made if name not in new]
        worktree.keep(record)


def keep_unseen_work(worktree: Worktree) -> None:
    """Before a hard reset."""
    _keep_overwritten(
        worktree, salvage.SetupOutput(worktree.folder, _record(worktree)).unseen_work(worktree.git)
    )


def _keep_overwritten(worktree: Worktree, paths: Sequence[Path]) -> None:
    if paths:
        names = salvage.keep_files(worktree.git, paths, kept := worktree.kept_folder() / "overwritten")
        worktree.tell(f"Kept what a commit's files would overwrite, in {kept}: {salvage.some_of(names)}")


def _record(worktree: Worktree) -> WorktreeRecord:
    return worktree.record() or WorktreeRecord(filled=True)


def _digest(worktree: Worktree, name: str) -> str:
    path = worktree.folder / name
    if (path / ".git").exists():
        submodule = worktree.git.at(path)
        state = submodule.run("status", "--porcelain=2", "--branch").out + submodule.run("diff", "HEAD").out
        return hashlib.sha256(state).hexdigest()
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
