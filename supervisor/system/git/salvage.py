"""Finds what exists only in a worktree that is about to go, and keeps it in the repository's git folder."""

import filecmp
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from ...errors import first_few
from ...folders import EXCHANGE, LINKED
from ..trees import changed_at, files_under, is_real_folder, lies_in, move_tree, names_in, open_up
from . import caches, hidden_edits, worktree_entries
from .command import Git, readable
from .worktree_record import WorktreeRecord

KEPT = "wavedeck-kept"
MOST_KEPT = 100  # Branches, for one worktree.
LEFT_DETACHED = re.compile(r"^checkout: moving from ([0-9a-f]{40,64}) to ", re.MULTILINE)
NO_AUTHORING = ("clone", "checkout", "fetch", "reset", "branch", "remote")


def some_of(names: Sequence[str]) -> str:
    return readable(first_few(names))


def kept_folder(common: Path, ticket: str) -> Path:
    (common / KEPT).mkdir(mode=0o700, exist_ok=True)
    return common / KEPT / ticket


def describe_kept(common: Path) -> list[str]:
    """A line for each ticket of which something is still kept."""
    lines = []
    for folder in (common / KEPT / name for name in names_in(common / KEPT)):
        if names := list(_contents(folder, folder)):
            lines.append(
                f"Kept from {folder.name}: {some_of(names)}. Delete {folder} when you are done with it."
            )
    return lines


def _contents(top: Path, path: Path) -> Iterator[str]:
    if is_real_folder(path) and (path == top or not {".git", "objects"} & set(names_in(path))):
        for name in names_in(path):
            yield from _contents(top, path / name)
    else:
        yield str(path.relative_to(top))


class SetupOutput:
    """Tells whether a file is still just as copying or setup left it."""

    def __init__(self, top: Path, record: WorktreeRecord) -> None:
        self._top, self._set_up_at = top, record.set_up_at
        self._made, self._written = {*record.made, f"{LINKED}/"}, set(record.written)

    def is_untouched(self, path: Path) -> bool:
        return changed_at(path) <= self._set_up_at and str(path.relative_to(self._top)) not in self._written

    def holds(self, path: Path) -> bool:
        name = PurePosixPath(path.relative_to(self._top))
        made = str(name) in self._made or any(f"{folder}/" in self._made for folder in name.parents)
        return made and self.is_untouched(path)

    def unseen_work(self, git: Git) -> list[Path]:
        edited = (git.folder / name for name in hidden_edits.edited_unseen(git))
        return [path for path in edited if not self.is_untouched(path)]


class OnlyCopies:
    """Of a worktree in which `git status` shows no change."""

    def __init__(self, git: Git, record: WorktreeRecord, checkout: Path) -> None:
        self._git, self._top, self._checkout = git, git.folder, checkout
        self._setup, self._entry = SetupOutput(git.folder, record), worktree_entries.entry_of(git.folder)

    def find(self) -> list[Path]:
        repositories = list(self._repositories())  # First, since it opens up unreadable folders.
        submodules = [path for path in repositories if self._is_submodule(path)]
        self._nested = set(repositories) - set(submodules)
        found = [path for path in self._nested if self._is_precious(path)]
        for folder in (self._top, *submodules):
            git = self._git.at(folder)
            found += [*self._untracked(git), *self._setup.unseen_work(git)]
        found += self._written(self._top / LINKED)
        whole = set(found)
        return sorted(path for path in whole if whole.isdisjoint(path.parents))

    def _repositories(self) -> Iterator[Path]:
        """`git status` shows none that lies in a tracked or an ignored folder."""
        for folder, inner, files in os.walk(self._top):
            if ".git" in (*inner, *files) and Path(folder) != self._top:
                yield Path(folder)
            inner[:] = [name for name in inner if name != ".git"]
            for name in inner:
                open_up(Path(folder, name), self._top)

    def _is_submodule(self, path: Path) -> bool:
        store = worktree_entries.entry_of(path)
        return bool(store and self._entry and store.is_relative_to(self._entry) and (store / "HEAD").exists())

    def _is_precious(self, repository: Path) -> bool:
        if all(map(self._setup.holds, files_under(repository))):
            return False
        name = repository.relative_to(self._top)
        if not any(caches.is_remade(self._top, str(folder)) for folder in name.parents[:-1]):
            return True
        git = self._git.at(repository)  # Package managers clone into their caches.
        status = git.attempt("status", "--porcelain")
        return not status.status and bool(status.out or has_own_commits(git))

    def _untracked(self, git: Git) -> Iterator[Path]:
        for name, status in git.uncommitted(ignored=True).items():
            if (
                status in ("??", "!!")
                and name.split("/")[0] != EXCHANGE
                and not caches.is_remade(git.folder, name)
            ):
                yield from self._written(git.folder / name)
        for name in worktree_entries.submodules_in(git).values():
            if not (git.folder / name / ".git").exists():  # git does not look into one that is not set up.
                yield from self._written(git.folder / name)

    def _written(self, path: Path) -> Iterator[Path]:
        if path in self._nested or caches.is_cache(path):
            return
        if is_real_folder(path):
            for inner in (path / name for name in names_in(path)):
                if not caches.is_build_output(inner):
                    yield from self._written(inner)
        elif (path.is_symlink() or path.is_file()) and not (self._setup.holds(path) or self._has_twin(path)):
            yield path

    def _has_twin(self, path: Path) -> bool:
        twin = self._checkout / path.relative_to(self._top)
        if path.is_symlink():
            return twin.is_symlink() and twin.readlink() == path.readlink()
        readable_both = os.access(twin, os.R_OK) and os.access(path, os.R_OK)
        return readable_both and not twin.samefile(path) and filecmp.cmp(twin, path, shallow=False)


def keep_files(git: Git, paths: Sequence[Path], kept: Path) -> list[str]:
    names = [str(path.relative_to(git.folder)) for path in paths if lies_in(git.folder, path)]
    for name in names:
        moved = move_tree(git.folder / name, _unobstructed(kept, name), git.folder)
        entry = worktree_entries.entry_of(moved) if is_real_folder(moved) else None
        if entry and worktree_entries.folder_of(entry) == git.folder.resolve() / name:  # A linked worktree.
            worktree_entries.connect(entry, git.at(moved))
    return names


def _unobstructed(kept: Path, name: str) -> Path:
    """A file or a link that was kept earlier may stand where a folder is wanted."""
    *folders, last = PurePosixPath(name).parts
    for folder in folders:
        while os.path.lexists(kept / folder) and not is_real_folder(kept / folder):
            folder += "~"
        kept /= folder
    return kept / last


def has_own_commits(git: Git) -> bool:
    """Any that were made here and that no remote has. True if git cannot tell."""
    moves = git.attempt("log", "--walk-reflogs", "--all", "--no-show-signature", "--format=%H %gs").text
    pairs = (line.partition(" ")[::2] for line in moves.splitlines())
    made = "".join(f"{commit}\n" for commit, how in pairs if how and not how.startswith(NO_AUTHORING))
    own = ("--stdin", "--branches", "--glob=refs/stas[h]", "--not", "--remotes")
    found = git.attempt("rev-list", "-1", *own, input=made.encode())
    return bool(found.status or found.out)


def submodule_stores(entry: Path) -> list[Path]:
    """Inner ones first."""
    stores = []
    for folder, inner, files in os.walk(entry / "modules"):
        if "HEAD" in files and "objects" in inner:
            stores.append(Path(folder))
            inner[:] = [name for name in inner if name == "modules"]
    return stores[::-1]


def keep_submodule_commits(git: Git, entry: Path, common: Path, ticket: str) -> list[Path]:
    """Returns a bare repository for each submodule that has commits of its own."""
    moved = []
    for store in submodule_stores(entry):
        if has_own_commits(git.in_store(store)):
            worktree_entries.configure_file(git, store / "config", "--unset", "core.worktree")
            worktree_entries.configure_file(git, store / "config", "core.bare", "true")
            worktree_entries.configure_file(git, store / "config", "gc.reflogExpireUnreachable", "never")
            moved.append(move_tree(store, kept_folder(common, ticket) / f"{store.name}.git"))
    return moved


def detached_tips(git: Git) -> list[str]:
    """What was committed on no branch, which only this worktree's HEAD remembers."""
    moves = git.attempt("log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "HEAD", "--").text
    head = None if git.current_branch() else git.resolve("HEAD")
    return [*filter(None, [head]), *LEFT_DETACHED.findall(moves)]


def keep_unreachable(repo: Git, ticket: str, tips: Sequence[str]) -> list[str]:
    """Gives a branch to each that has none."""
    branches = []
    for tip in dict.fromkeys(tips):
        if repo.attempt("rev-list", "-1", tip, "--not", "--branches", "--tags", "--remotes").out:
            branches.append(keep_on_branch(repo, ticket, tip))
    return branches


def keep_on_branch(repo: Git, ticket: str, tip: str) -> str:
    branch = f"{ticket.lower()}-kept-{tip[:8]}"
    repo("update-ref", f"refs/heads/{branch}", tip)
    return branch
