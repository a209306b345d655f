"""Whether two tickets must not run together."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from ..digraph import reachable
from .ticket import Ticket

TOKEN = re.compile(r"\[!?[^\]]+\]|.", re.DOTALL)
BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
# Past either of these, a group in braces stands for any text.
MAX_GROUPS, MAX_COMMAS = 3, 12


def overlap(a: Ticket, b: Ticket) -> str | None:
    """Why the two must not run at once, or None if they may."""
    if a.id == b.id:
        return None
    for one, other in ((a, b), (b, a)):
        if other.id in one.conflicts_with:
            return f"{one.id} lists {other.id} in conflicts_with"
    return _shared_scope(a.scope, b.scope) if a.scope and b.scope else None


@lru_cache(maxsize=1 << 14)
def _shared_scope(ours: tuple[str, ...], theirs: tuple[str, ...]) -> str | None:
    for one in ours:
        for other in theirs:
            if any(_paths_meet(x, y) for x in _forms(one) for y in _forms(other)):
                return f"both have the scope {one}" if one == other else f"scopes {one} and {other} overlap"
    return None


@lru_cache(maxsize=1 << 12)
def _forms(glob: str) -> list[tuple[str, ...]]:
    """The glob's path segments, once for each choice that its braces offer."""

    def choices(text: str) -> list[str]:
        group = BRACES.search(text)
        if group is None:
            return []
        is_modest = text.count("{") <= MAX_GROUPS and text.count(",") <= MAX_COMMAS
        options = group[1].split(",") if is_modest else ["*"]
        return [text[: group.start()] + option + text[group.end() :] for option in options]

    forms = []
    for text in reachable([glob], choices):
        if not BRACES.search(text):
            path = PurePosixPath(text.lstrip("/"))
            is_folder = text.endswith("/") or not (path.suffix or _is_wild(path.name))
            forms.append((*path.parts, "**") if is_folder else path.parts)
    return forms


def _is_wild(segment: str) -> bool:
    return any(mark in segment for mark in "*?[")


def _paths_meet(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    shared = min(len(a), len(b))  # A folder may have a dot in its name, as `v1.2` in `v1.2/api.py`.
    is_inside = a[:shared] == b[:shared] and not any(map(_is_wild, a[:shared]))
    return is_inside or _meet(a, b, "**", _segments_meet)


def _segments_meet(a: str, b: str) -> bool:
    if a == b or not (_is_wild(a) or _is_wild(b)):
        return a == b
    return _meet(TOKEN.findall(a), TOKEN.findall(b), "*", _letters_meet)


def _letters_meet(a: str, b: str) -> bool:
    """Two character classes are taken to meet."""
    letter, pattern = sorted((a, b), key=len)
    return "?" in (a, b) or len(letter) > 1 or fnmatchcase(letter, pattern)


def _meet(a: Sequence[str], b: Sequence[str], star: str, alike: Callable[[str, str], bool]) -> bool:
    """Whether one sequence can match both patterns, in which `star` stands for any run of items."""
    seen, todo = {(0, 0)}, [(0, 0)]
    while todo:
        i, j = todo.pop()
        x, y = a[i] if i < len(a) else None, b[j] if j < len(b) else None
        if x is None and y is None:
            return True
        if star in (x, y):
            moves = {(i + (x is not None), j), (i, j + (y is not None))}
        else:
            moves = {(i + 1, j + 1)} if x and y and alike(x, y) else set()
        todo += moves - seen
        seen |= moves
    return False
