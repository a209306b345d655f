"""Walks, moves and deletes folders that others have filled. Links are never followed.

A sandbox may put a link in a folder's place at any moment. So what changes files goes from one open folder
to the next: from `below`, for a path that lies there, and otherwise from the path's own parent.
"""

import contextlib
import errno
import itertools
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from .guarded_files import NO_LINK, folder_below

LONGEST_PATH = 4096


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


def _top_of(path: Path, below: Path | None) -> Path:
    return below if below and below in path.parents else path.parent


def parent_of(path: Path, top: Path, *, make: bool = False) -> AbstractContextManager[int]:
    """A descriptor. A file or a link on the way from `top` is an `OSError`."""
    if len(os.fspath(path)) > LONGEST_PATH:
        raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG), os.fspath(top))
    if make:
        top.mkdir(parents=True, exist_ok=True)
    return folder_below(top, path.parent.relative_to(top), make=make, clear=False)


def open_up(path: Path, below: Path | None = None) -> None:
    """Makes a folder readable and writable, as Go's module cache is not."""
    with contextlib.suppress(OSError):
        if stat.S_ISDIR(mode := path.lstat().st_mode) and mode & 0o700 != 0o700:
            with parent_of(path, _top_of(path, below)) as parent:
                _set_mode(parent, path.name, stat.S_IMODE(mode) | 0o700)


def _set_mode(parent: int, name: str, mode: int) -> None:
    """Of a folder."""
    try:
        folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | NO_LINK, dir_fd=parent)
    except PermissionError:
        with contextlib.suppress(NotImplementedError, ValueError):  # Which it is for a link.
            os.chmod(name, mode, dir_fd=parent, follow_symlinks=False)
        return
    try:
        os.fchmod(folder, mode)
    finally:
        os.close(folder)


def delete_tree(path: Path, below: Path | None = None) -> None:
    """Leaves only what cannot be deleted, such as another user's files."""
    top = _top_of(path, below)
    if not is_real_folder(path):
        with contextlib.suppress(OSError), parent_of(path, top) as parent:
            os.unlink(path.name, dir_fd=parent)
        return
    folders = [path]
    for folder in folders:
        open_up(folder, top)
        with contextlib.suppress(OSError), parent_of(folder / "any", top) as inside:
            for entry in list(os.scandir(inside)):
                with contextlib.suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(folder / entry.name)
                    else:
                        os.unlink(entry.name, dir_fd=inside)
    for folder in reversed(folders):
        with contextlib.suppress(OSError), parent_of(folder, top) as parent:
            os.rmdir(folder.name, dir_fd=parent)


def move_tree(source: Path, wanted: Path, below: Path | None = None) -> Path:
    """Never over anything: the name gets a number if it is taken. The source goes only once it is copied."""
    numbered = (wanted.with_name(f"{wanted.name}.{number}") for number in itertools.count(2))
    target = next(path for path in itertools.chain([wanted], numbered) if not os.path.lexists(path))
    open_up(source.parent, below)
    open_up(source, below)
    with (
        contextlib.suppress(OSError),  # They are on different file systems.
        parent_of(source, _top_of(source, below)) as old,
        parent_of(target, _top_of(target, below), make=True) as new,
    ):
        os.rename(source.name, target.name, src_dir_fd=old, dst_dir_fd=new)
        return target
    try:
        copy_tree(source, target, below)
    except OSError:
        delete_tree(target, below)
        raise
    delete_tree(source, below)
    return target


def copy_tree(source: Path, target: Path, below: Path | None = None) -> None:
    """Sockets and pipes are left out."""
    _copy(source, _top_of(source, below), target, _top_of(target, below))


def _copy(source: Path, source_top: Path, target: Path, target_top: Path) -> None:
    if not (source.is_symlink() or source.is_file() or source.is_dir()):
        return
    with parent_of(source, source_top) as old, parent_of(target, target_top, make=True) as new:
        found = os.lstat(source.name, dir_fd=old)
        if stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(source.name, dir_fd=old), target.name, dir_fd=new)
            times = found.st_atime_ns, found.st_mtime_ns
            os.utime(target.name, ns=times, dir_fd=new, follow_symlinks=False)
            return
        if not stat.S_ISDIR(found.st_mode):
            _copy_file(source.name, old, target.name, new)
            return
        with contextlib.suppress(FileExistsError):
            os.mkdir(target.name, dir_fd=new)
    for name in names_in(source):
        _copy(source / name, source_top, target / name, target_top)
    with parent_of(target, target_top) as new:
        _set_mode(new, target.name, stat.S_IMODE(found.st_mode))


def _copy_file(name: str, old: int, new_name: str, new: int) -> None:
    with open(os.open(name, os.O_RDONLY | NO_LINK, dir_fd=old), "rb") as source:
        if not stat.S_ISREG((found := os.fstat(source.fileno())).st_mode):
            return
        with contextlib.suppress(FileNotFoundError):
            os.unlink(new_name, dir_fd=new)
        with open(os.open(new_name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=new), "wb") as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.fchmod(copy.fileno(), stat.S_IMODE(found.st_mode))
            os.utime(copy.fileno(), ns=(found.st_atime_ns, found.st_mtime_ns))


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
