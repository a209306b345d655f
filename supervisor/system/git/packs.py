"""Carries commits from one repository to another, as a pack in a file."""

import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from .command import TIMEOUT, Git

FEW_OBJECTS = 100  # So few are unpacked, as git itself does, so that packs do not pile up.


def present_objects(git: Git, names: Iterable[str]) -> list[str]:
    asked = "".join(f"{name}\n" for name in dict.fromkeys(names)).encode()
    lines = git("cat-file", "--batch-check", input=asked).splitlines() if asked else ()
    return [line.split()[0] for line in lines if not line.endswith(" missing")]


def write_pack(git: Git, wanted: Iterable[str], known: Iterable[str], file: Path) -> None:
    """Of all that is wanted and that the other side does not have with the `known` commits."""
    revisions = "".join(f"{name}\n" for name in (*wanted, *(f"^{c}" for c in present_objects(git, known))))
    packing = (
        "git",
        "-C",
        str(git.folder),
        "pack-objects",
        "-q",
        "--revs",
        "--delta-base-offset",
        "--stdout",
    )
    made = git.execute(["sh", "-c", 'exec "$@" > "$0"', str(file), *packing], revisions.encode(), TIMEOUT)
    if made.status:
        raise git.failure("pack-objects", made)


def read_pack(git: Git, pack: IO[bytes], *, trusted: bool) -> None:
    """Of one that is not trusted, each object is checked, and must lead to none that is missing."""
    pack.flush()
    (count,) = struct.unpack(">I", os.pread(pack.fileno(), 4, 8).ljust(4, b"\0"))
    pack.seek(0)
    command = ("unpack-objects", "-q") if count < FEW_OBJECTS else ("index-pack", "--stdin")
    git.run(*command, *["--strict"] * (not trusted), input=pack)
