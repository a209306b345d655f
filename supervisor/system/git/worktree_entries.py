"""git's entries for linked worktrees, in `.git/worktrees`.

They are read as files: `git worktree` fails on a half-written entry, and in a copy of a repository it would
repair or remove the original's folders.
"""

import os
from collections.abc import Collection
from pathlib import Path

from ..files import write_atomically
from ..trees import is_real_folder, names_in
from .command import Git

RECORD = "wavedeck.json"


def _pointer(file: Path) -> Path | None:
    if not file.is_file():
        return None
    with file.open("rb") as opened:
        text = os.fsdecode(opened.readline(8192)).removeprefix("gitdir:").strip()
    return Path(os.path.realpath(file.parent / text)) if text and "\0" not in text else None


def entry_of(folder: Path) -> Path | None:
    """What the folder's `.git` file names, which need not exist."""
    return _pointer(folder / ".git")


def folder_of(entry: Path) -> Path | None:
    marker = _pointer(entry / "gitdir")
    return marker.parent if marker else None


def all_entries(common: Path) -> list[Path]:
    return [common / "worktrees" / name for name in names_in(common / "worktrees")]


def is_complete(entry: Path) -> bool:
    return all((entry / name).is_file() and (entry / name).stat().st_size for name in ("HEAD", "commondir"))


def is_connected(common: Path, folder: Path) -> bool:
    if not is_real_folder(folder) or not (entry := entry_of(folder)):
        return False
    ours = entry.parent == (common / "worktrees").resolve()
    return ours and is_complete(entry) and folder_of(entry) == folder.resolve()


def is_anothers(common: Path, folder: Path) -> bool:
    entry = entry_of(folder)
    return bool(entry and entry.parent != (common / "worktrees").resolve() and (entry / RECORD).exists())


def entries_for(common: Path, folders: Collection[Path]) -> list[Path]:
    """With any that git was cut short in making, before it had named the folder."""
    wanted = {folder.parent.resolve() / folder.name for folder in folders}
    names = {folder.name for folder in folders}
    named = {entry: folder_of(entry) for entry in all_entries(common)}
    return [entry for entry, folder in named.items() if (folder in wanted if folder else entry.name in names)]


def connect(entry: Path, git: Git) -> None:
    write_atomically(entry / "gitdir", os.fsencode(f"{git.folder.resolve()}/.git\n"))
    _connect_submodules(entry, git)
    write_atomically(git.folder / ".git", os.fsencode(f"gitdir: {entry}\n"))


def _connect_submodules(store: Path, git: Git, within: str = "") -> None:
    """A submodule and its git folder name each other by relative paths, which a move breaks."""
    for name, path in submodules_in(git, within).items():
        inner, folder = store / "modules" / name, git.folder / path
        if (inner / "HEAD").is_file() and is_real_folder(folder) and (folder / ".git").is_file():
            write_atomically(folder / ".git", os.fsencode(f"gitdir: {inner}\n"))
            configure_file(git, inner / "config", "core.worktree", str(folder))
            _connect_submodules(inner, git, path)


def submodules_in(git: Git, within: str = "") -> dict[str, str]:
    """The path of each by its name, as a `.gitmodules` in the worktree has them."""
    listing = git.folder / within / ".gitmodules"
    if not listing.is_file():
        return {}
    found = configure_file(git, listing, "-z", "--get-regexp", r"^submodule\..*\.path$").split("\0")
    pairs = (field.partition("\n")[::2] for field in found if field)
    return {
        key[len("submodule.") : -len(".path")]: os.path.join(within, path)
        for key, path in pairs
        if (git.folder / within / path).resolve().parent.is_relative_to((git.folder / within).resolve())
        and ".." not in key.split("/")
    }


def configure_file(git: Git, file: Path, *args: str) -> str:
    """Works even where the repository around the file is broken."""
    return git.at(file.parent, GIT_DIR=os.devnull).attempt("config", "--file", str(file), *args).text
