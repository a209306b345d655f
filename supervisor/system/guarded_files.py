"""Reads and writes below a folder that a sandbox can change at any moment. No link is ever followed."""

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO

NO_LINK = os.O_NOFOLLOW | os.O_NONBLOCK  # Opening a pipe would block.
MOST_NAMES = 10_000


@contextlib.contextmanager
def folder_below(top: Path, name: PurePath, *, make: bool = False, clear: bool = True) -> Iterator[int]:
    """A descriptor of the folder. To `make` it, a file or a link in its way is removed, if it may `clear`."""
    folder = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in name.parts:
            if make and clear:
                with contextlib.suppress(OSError):  # Which it is for a folder.
                    os.unlink(part, dir_fd=folder)
            if make:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            folder, outer = os.open(part, os.O_RDONLY | os.O_DIRECTORY | NO_LINK, dir_fd=folder), folder
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


def open_below(top: Path, path: Path) -> IO[bytes] | None:
    """None unless it is a regular file."""
    with contextlib.suppress(OSError), folder_below(top, path.parent.relative_to(top)) as folder:
        file = os.open(path.name, os.O_RDONLY | NO_LINK, dir_fd=folder)
        if stat.S_ISREG(os.fstat(file).st_mode):
            return os.fdopen(file, "rb")
        os.close(file)
    return None


def read_below(top: Path, path: Path, most: int, offset: int = 0) -> bytes:
    if not (file := open_below(top, path)):
        return b""
    with file:
        return os.pread(file.fileno(), most, offset)


def write_below(top: Path, path: Path, content: bytes, mode: int = 0o666) -> None:
    """Whole or not at all, and in place of whatever is there."""
    draft = f".wavedeck-{os.urandom(6).hex()}.tmp"
    with folder_below(top, path.parent.relative_to(top), make=True) as folder:
        try:
            with open(
                os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder), "wb"
            ) as file:
                file.write(content)
            shutil.rmtree(path.name, ignore_errors=True, dir_fd=folder)
            os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def append_below(top: Path, path: Path, content: bytes) -> None:
    """In one write, so that it is not mixed with another's."""
    with folder_below(top, path.parent.relative_to(top), make=True) as folder:
        file = os.open(path.name, os.O_WRONLY | os.O_APPEND | os.O_CREAT | NO_LINK, 0o666, dir_fd=folder)
        try:
            if stat.S_ISREG(os.fstat(file).st_mode):
                os.write(file, content)
        finally:
            os.close(file)


def remove_below(top: Path, path: Path) -> None:
    with contextlib.suppress(OSError), folder_below(top, path.parent.relative_to(top)) as folder:
        try:
            os.unlink(path.name, dir_fd=folder)
        except (IsADirectoryError, PermissionError):
            shutil.rmtree(path.name, ignore_errors=True, dir_fd=folder)


def names_below(top: Path, folder: Path) -> list[str]:
    with (
        contextlib.suppress(OSError),
        folder_below(top, folder.relative_to(top)) as opened,
        os.scandir(opened) as entries,
    ):
        return [entry.name for entry in itertools.islice(entries, MOST_NAMES)]
    return []


def empty_below(top: Path, path: Path, size: int) -> bool:
    """Empties a file that is being appended to, if it is still of this size."""
    with contextlib.suppress(OSError), folder_below(top, path.parent.relative_to(top)) as folder:
        file = os.open(path.name, os.O_WRONLY | NO_LINK, dir_fd=folder)
        try:
            if os.fstat(file).st_size == size:
                os.ftruncate(file, 0)
                return True
        finally:
            os.close(file)
    return False
