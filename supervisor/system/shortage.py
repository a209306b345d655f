"""Tells running out of disk, memory, processes or file descriptors from other faults. Cheap to import."""

import errno
import os
from pathlib import Path

SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.ENOSPC, errno.EDQUOT)
LEAST_ROOM = 64 << 10


def is_shortage(error: BaseException | None) -> bool:
    """Also if the error only passes on a shortage in other words."""
    if error is None:
        return False
    return (
        getattr(error, "shortage", False)
        or isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno in SHORTAGES)
        or (isinstance(error, RuntimeError) and "can't start new thread" in str(error))
        or is_shortage(error.__cause__ or error.__context__)
    )


def tells_of_shortage(said: str) -> bool:
    """For the message of another program."""
    return any(os.strerror(number) in said for number in SHORTAGES)


def is_full(folder: Path) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    # Some file systems count no blocks, or no files.
    no_blocks = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < LEAST_ROOM
    return no_blocks or (disk.f_files > 0 and disk.f_favail == 0)
