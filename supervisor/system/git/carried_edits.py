"""Carries uncommitted edits to a file across a move of the base that changes it too."""

from difflib import SequenceMatcher

from ..files import write_atomically
from .command import Git

Hunk = tuple[int, int, list[bytes]]  # The lines from and to, and what replaces them.


def take_in_change(git: Git, name: str, old: str, new: str) -> None:
    """Safe to repeat. A file that was untracked stays as it is, as an edit of the new version."""
    path, before, theirs = git.folder / name, git.read(old, name), git.read(new, name)
    if before is not None and theirs is not None and path.is_file() and not path.is_symlink():
        ours = path.read_bytes()
        if b"\r\n" in ours and b"\r\n" not in before:
            before, theirs = before.replace(b"\n", b"\r\n"), theirs.replace(b"\n", b"\r\n")
        if (merged := _merged(before, ours, theirs)) != ours:
            write_atomically(path, merged, durable=True)


def _merged(before: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Unlike git, this joins changes to neighbouring lines, such as a title and a status.

    Where both changed one line, the edit stays: the other version is safe in its commit.
    """
    lines = before.splitlines(keepends=True)
    edits = _hunks(lines, ours)
    incoming = [
        (start, end, text)
        for start, end, text in _hunks(lines, theirs)
        if not any((a < end and start < b) or (start == end and a <= start <= b) for a, b, _ in edits)
    ]
    for start, end, text in sorted(edits + incoming, reverse=True):
        lines[start:end] = text
    return b"".join(lines)


def _hunks(lines: list[bytes], changed: bytes) -> list[Hunk]:
    other = changed.splitlines(keepends=True)
    steps = SequenceMatcher(None, lines, other).get_opcodes()
    return [(start, end, other[a:b]) for how, start, end, a, b in steps if how != "equal"]
