"""Tells from content alone which earlier changes a commit takes back, or brings back."""

from collections import Counter
from collections.abc import Iterable, Mapping

from .changes import Edit, Lines, LineSwap, TreeChange

Edits = Mapping[str, Edit]


def carried_out(
    aims: Mapping[str, Edits], step: TreeChange, files: Mapping[str, str], lines: Lines
) -> list[str]:
    """The aims that are met in every file after a step, which left `files`.

    An aim is a change to take back, flipped, or one to bring back. Of two aims on one file, the one that
    goes further comes first: it also meets the other.
    """
    exact = {path for edits in aims.values() for path, edit in edits.items() if step.edits.get(path) == edit}
    pure = {path: _pure_hunks(path, aims, lines.of(edit), lines) for path, edit in step.edits.items()}
    stacked = {path: _stacked(path, aims, lines.of(edit), lines) for path, edit in step.edits.items()}
    reached: set[str] = set()
    met = []
    for name, edits in aims.items():
        if not any(
            path in step.edits and (path not in exact or step.edits[path] == edit)
            for path, edit in edits.items()
        ):
            continue  # The step is about another aim.
        there = {path for path, edit in edits.items() if files.get(path, "") == edit.new}
        rest = {path for path in edits.keys() - there - reached if name not in stacked.get(path, ())}
        by_lines = all(_holds(pure.get(path, ()), lines.of(edits[path])) for path in rest)
        if by_lines and not _only_moved(edits, step, lines):
            met.append(name)
            reached |= there
    return met


def shares_lines(edits: Edits, step: TreeChange, lines: Lines) -> bool:
    """Whether a step does a part of an aim."""
    for path in edits.keys() & step.edits.keys():
        (removed, added), (taken, put) = _net(lines.of(edits[path])), _net(lines.of(step.edits[path]))
        if removed & taken or added & put or step.edits[path].new == edits[path].new:
            return True
    return False


def _net(hunks: Iterable[LineSwap]) -> tuple[Counter[bytes], Counter[bytes]]:
    removed: Counter[bytes] = Counter()
    added: Counter[bytes] = Counter()
    for hunk in hunks:
        removed.update(hunk.removed)
        added.update(hunk.added)
    return removed - added, added - removed


def _holds(hunks: Iterable[LineSwap], aim: list[LineSwap]) -> bool:
    (removed, added), (taken, put) = _net(aim), _net(hunks)
    return bool(removed or added) and removed <= taken and added <= put


def _pure_hunks(path: str, aims: Mapping[str, Edits], hunks: list[LineSwap], lines: Lines) -> list[LineSwap]:
    """Those that do nothing but meet aims. Any other is an ordinary edit, even of the same lines."""
    wanted = (lines.of(edits[path]) for edits in aims.values() if path in edits)
    theirs = [hunk for aim in wanted if _holds(hunks, aim) for hunk in aim]
    removed, added = {line for h in theirs for line in h.removed}, {line for h in theirs for line in h.added}
    return [hunk for hunk in hunks if removed.issuperset(hunk.removed) and added.issuperset(hunk.added)]


def _stacked(path: str, aims: Mapping[str, Edits], hunks: list[LineSwap], lines: Lines) -> list[str]:
    """The aims that, one after another, add up to just these hunks, though each changes the last's lines."""
    taken, put = _net(hunks)
    names = []
    for name, edits in reversed(list(aims.items())):
        removed, added = _net(lines.of(edits[path]) if path in edits else ())
        if (removed <= taken) if removed else (added and added <= put):
            taken, put = taken - removed + (added - put), put - added
            names.append(name)
    return [] if taken or put else names


def _only_moved(edits: Edits, step: TreeChange, lines: Lines) -> bool:
    """What the aim would remove has turned up in another file."""
    elsewhere = [edit for path, edit in step.edits.items() if path not in edits]
    gone = {step.edits[path].old for path in edits.keys() & step.edits.keys() if not step.edits[path].new}
    if any(edit.new in gone and not edit.old for edit in elsewhere):
        return True
    removed, _ = _net(hunk for edit in edits.values() for hunk in lines.of(edit))
    _, put = _net(hunk for edit in elsewhere for hunk in lines.of(edit))
    return 2 * (removed & put).total() > removed.total()
