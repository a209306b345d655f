"""Carries uncommitted edits to a file across a move of the base that changes it too."""

from difflib import SequenceMatcher

from ..files import write_atomically
from .command import Git

Hunk = tuple[int, int, list[bytes]]  # The lines from and to, and what replaces them.


def take_in_change(git: Git, name: str, old: str, new: str) -> bool:
    """False if the edits hide some of the change. Safe to repeat.

    A file that was untracked stays as it is, as an edit of the new version.
    """
    path, before, theirs = git.folder / name, git.read(old, name), git.read(new, name)
    if theirs is None or not path.is_file() or path.is_symlink():
        return False
    ours = path.read_bytes()
    if before is None:
        return ours.splitlines() == theirs.splitlines()
    if b"\r\n" in ours and b"\r\n" not in before:
        before, theirs = before.replace(b"\n", b"\r\n"), theirs.replace(b"\n", b"\r\n")
    merged, whole = merged_lines(before, ours, theirs)
    if merged != ours:
        write_atomically(path, merged, durable=True)
    return whole


def merged_lines(before: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """Unlike git, this joins changes to neighbouring lines, such as a title and a status.

    Where both changed one line, the edit stays: the other version is safe in its commit.
    """
    lines = before.splitlines(keepends=True)
    edits, incoming, whole = _hunks(lines, ours), [], True
    for hunk in _hunks(lines, theirs):
        start, end, text = hunk
        rivals = [own for a, b, own in edits if (a < end and start < b) or (start == end and a <= start <= b)]
        if not rivals:
            incoming.append(hunk)
        elif hunk not in edits and not (text and any(set(text) <= set(own) for own in rivals)):
            whole = False
    for start, end, text in sorted(edits + incoming, reverse=True):
        lines[start:end] = text
    return b"".join(lines), whole


def _hunks(lines: list[bytes], changed: bytes) -> list[Hunk]:
    other = changed.splitlines(keepends=True)
    steps = SequenceMatcher(None, lines, other).get_opcodes()
    return [(start, end, other[a:b]) for how, start, end, a, b in steps if how != "equal"]
