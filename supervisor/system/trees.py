"""Walks, moves and deletes folders that others have filled. Links are never followed."""

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path


def is_real_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def lies_in(top: Path, path: Path) -> bool:
    """With no link and no `..` on the way. git lists whatever an agent's index names."""
    if not path.is_relative_to(top) or ".." in (name := path.relative_to(top)).parts:
        return False
    return not any(os.path.islink(top / folder) for folder in name.parents[:-1])


def is_at(top: Path, name: str) -> bool:
    """To git, what lies behind a link is missing."""
    return lies_in(top, top / name) and os.path.lexists(top / name)


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def files_under(path: Path) -> Iterator[Path]:
    """Files and links, or the path itself if it is one."""
    pending = [path]
    while pending:
        if is_real_folder(found := pending.pop()):
            pending += [found / name for name in names_in(found)]
        elif found.is_symlink() or found.is_file():
            yield found


def changed_at(path: Path) -> float:
    """`mv` and `cp -p` keep the time of writing. A new hard link elsewhere is no change."""
    found = path.lstat()
    return found.st_mtime if found.st_nlink > 1 else found.st_ctime


def open_up(path: Path) -> None:
    """Makes a folder readable and writable, as Go's module cache is not."""
    with contextlib.suppress(OSError):
        if stat.S_ISDIR(mode := path.lstat().st_mode) and mode & 0o700 != 0o700:
            path.chmod(stat.S_IMODE(mode) | 0o700)


def delete_tree(path: Path) -> None:
    """Leaves only what cannot be deleted, such as another user's files."""
    pending, folders = [os.fspath(path)], []
    if not is_real_folder(path):
        with contextlib.suppress(OSError):
            path.unlink()
        return
    while pending:
        folders.append(folder := pending.pop())
        open_up(Path(folder))
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in list(entries):
                with contextlib.suppress(OSError):
                    (pending.append if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    for folder in reversed(folders):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def move_tree(source: Path, wanted: Path) -> Path:
    """Never over anything: the name gets a number if it is taken. The source goes only once it is copied."""
    numbered = (wanted.with_name(f"{wanted.name}.{number}") for number in itertools.count(2))
    target = next(path for path in itertools.chain([wanted], numbered) if not os.path.lexists(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    open_up(source.parent)
    open_up(source)
    try:
        source.rename(target)
    except OSError:  # They are on different file systems.
        try:
            copy_tree(source, target)
        except OSError:
            delete_tree(target)
            raise
        delete_tree(source)
    return target


def copy_tree(source: Path, target: Path) -> None:
    """Sockets and pipes are left out."""
    if is_real_folder(source):
        target.mkdir(parents=True, exist_ok=True)
        for name in names_in(source):
            copy_tree(source / name, target / name)
        shutil.copymode(source, target)
    elif source.is_symlink() or source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
