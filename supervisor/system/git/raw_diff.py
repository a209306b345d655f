"""Reads git's raw diffs, and names a file's contents as git does."""

import hashlib
from typing import NamedTuple

from .command import Git


class Version(NamedTuple):
    mode: str
    blob: str

    @property
    def absent(self) -> bool:
        return not int(self.mode)

    def digest(self, size: int) -> "hashlib._Hash":
        """Once fed a file of that size, it gives `blob` if the file is this version."""
        return hashlib.new("sha1" if len(self.blob) == 40 else "sha256", b"blob %d\0" % size)


def versions_in(facts: str) -> tuple[Version, Version]:
    """Of the field that comes before a path."""
    old_mode, new_mode, old, new, _ = facts.strip().removeprefix(":").split()
    return Version(old_mode, old), Version(new_mode, new)


def versions(git: Git, *diff: str) -> dict[str, tuple[Version, Version]]:
    """Each path in a diff without renames, as it is on either side."""
    fields = git.run(diff[0], "-z", *diff[1:]).fields
    return {name: versions_in(facts) for facts, name in zip(fields[::2], fields[1::2], strict=True)}
