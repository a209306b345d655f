"""Saves what a command made in a folder, and later puts back only what has changed of it.

A file is unchanged if its inode and ctime are, since no program can set those. Nothing else may be
writing to the folder meanwhile.
"""

import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from .trees import delete_tree, lies_in, open_up

Stamp = tuple[int, int, int, int, int]
MODE, SIZE, MTIME, INODE, CTIME = range(5)
Stamps = dict[str, Stamp]  # By name below some top. A folder comes before what it holds.
Contents = dict[str, int | str]  # Where each file begins in the archive, and each link's text.

CHUNK = 1 << 20
COARSEST_CLOCK = 3  # Seconds.


class NotRestorable(Exception):
    pass


def stamp_of(found: os.stat_result) -> Stamp:
    return found.st_mode, found.st_size, found.st_mtime_ns, found.st_ino, found.st_ctime_ns


def survey(top: Path, roots: Iterable[str] | None = None) -> Stamps:
    """Of the roots and all below them, or of everything."""
    stamps = {name: stamp_of((top / name).lstat()) for name in roots or () if os.path.lexists(top / name)}
    folders = [""] if roots is None else [f"{n}/" for n, stamp in stamps.items() if _is_folder(stamp)]
    for folder in folders:
        handle = os.open(f"{top}/{folder}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            for entry in os.scandir(handle):
                stamps[folder + entry.name] = stamp_of(entry.stat(follow_symlinks=False))
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{entry.name}/")
        finally:
            os.close(handle)
    return stamps


def changed_roots(before: Stamps, after: Stamps) -> list[str]:
    """The topmost names that were made, changed or deleted."""
    kept = {"", *(n for n, stamp in before.items() if _is_folder(stamp) and _is_folder(after.get(n)))}
    different = (name for name in before | after if name not in kept and before.get(name) != after.get(name))
    return [name for name in different if _parent(name) in kept]


def await_tick(folder: Path) -> None:
    """Until a write would get a later ctime than any so far. The clock of files moves in steps."""
    deadline, first = time.monotonic() + COARSEST_CLOCK, None
    while time.monotonic() < deadline:
        os.utime(folder)
        now = folder.stat().st_ctime_ns
        if now > (first := first or now):
            return
        time.sleep(0.001)
    raise NotRestorable("This file system does not tell when a file has changed")


def pack(top: Path, stamps: Stamps, archive: IO[bytes]) -> Contents:
    """Into one file, which is far quicker to write and to delete than as many as there are."""
    contents: Contents = {}
    for name, stamp in stamps.items():
        if stat.S_ISLNK(stamp[MODE]):
            contents[name] = os.readlink(f"{top}/{name}")
        elif stat.S_ISREG(stamp[MODE]):
            contents[name] = archive.tell()
            with open(f"{top}/{name}", "rb", buffering=0) as file:
                _pour(file, archive, stamp[SIZE])
        elif not _is_folder(stamp):
            raise NotRestorable(f"{name} is a socket, a pipe or a device")
    return contents


def put_back(top: Path, roots: list[str], stamps: Stamps, contents: Contents, archive: IO[bytes]) -> None:
    """Afterwards the roots hold just what was packed, and `stamps` is up to date."""
    if not all(lies_in(top, top / name) for name in roots):
        raise NotRestorable("A link is in the way")
    present = survey(top, roots)
    different = [name for name in stamps if present.get(name) != stamps[name]]
    added = [name for name in present if name not in stamps]
    sound = {name for name in different if _is_folder(stamps[name]) and _is_folder(present.get(name))}
    entered = {_parent(name) for name in (*different, *added)}
    for name in entered & present.keys():
        open_up(top / name, top)
    doomed = {*added, *different} - sound
    for name in doomed & present.keys():
        if _parent(name) not in doomed:
            delete_tree(top / name, top)
            if os.path.lexists(top / name):
                raise NotRestorable(f"{name} cannot be deleted")
    for name in different:
        if name not in sound:
            _unpack(f"{top}/{name}", stamps[name], contents.get(name), archive)
    # Last, and from the inside: filling a folder changes its time, and its mode may forbid that.
    for name in sorted({*different, *entered} & stamps.keys(), reverse=True):
        path, stamp = f"{top}/{name}", stamps[name]
        if not stat.S_ISLNK(stamp[MODE]):
            os.chmod(path, stat.S_IMODE(stamp[MODE]))
        os.utime(path, ns=(stamp[MTIME], stamp[MTIME]), follow_symlinks=False)
        stamps[name] = stamp_of(os.lstat(path))


def _unpack(path: str, stamp: Stamp, content: int | str | None, archive: IO[bytes]) -> None:
    if content is None:
        os.mkdir(path)
    elif isinstance(content, str):
        os.symlink(content, path)
    else:
        archive.seek(content)
        with open(path, "xb") as file:
            _pour(archive, file, stamp[SIZE])


def _pour(source: IO[bytes], target: IO[bytes], size: int) -> None:
    while size:
        if not (chunk := source.read(min(size, CHUNK))):
            raise NotRestorable("A file is shorter than it was")
        size -= target.write(chunk)


def _is_folder(stamp: Stamp | None) -> bool:
    return stamp is not None and stat.S_ISDIR(stamp[MODE])


def _parent(name: str) -> str:
    return name.rpartition("/")[0]
