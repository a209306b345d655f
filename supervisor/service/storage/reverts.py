"""Which merges the base has been rid of. It remembers how far it has looked, and reads only what is new."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...engine.state import Merge, State
from ...system.files import write_atomically
from ...system.git.base_branch import BaseBranch
from ...system.git.changes import TreeChange
from ..project.paths import Project
from .base_history import HistoryReview

SHORT = 12


@dataclass(frozen=True)
class Landings:
    merged: Sequence[Merge] = ()  # The oldest first.
    coming: Sequence[tuple[str, str]] = ()  # What may land before the engine hears of it, and onto what.

    @classmethod
    def of(cls, state: State) -> "Landings":
        runs = (run for run in state.runs.values() if not run.undo)  # A revert is to be known for one.
        candidates = (run.published.candidate if run.published else run.candidate for run in runs)
        return cls(list(state.merges.values()), [(c.onto, c.commit) for c in candidates if c and c.commit])


def _key(merge: Merge) -> str:
    """A merge is judged again once `revert` has taken it out: that commit may have been read already."""
    return merge.commit[:SHORT] + merge.undone_by[:SHORT]


class RevertLedger:
    """Its file is only a shortcut: without it, the history since the oldest merge is read again."""

    def __init__(self, project: Project, *, writes: bool = False) -> None:
        self._path, self._writes = project.state / "reverts.json", writes
        self._changes: dict[str, TreeChange] = {}
        try:
            kept = json.loads(self._path.read_bytes())
            self._base, self._tip = str(kept["base"]), str(kept["tip"])
            self._judged: set[str] = set(kept["judged"])
            self._undone: dict[str, str] = dict(kept["undone"])  # Each merge, and the commit that undid it.
        except (OSError, ValueError, KeyError, TypeError):
            self._base, self._tip, self._judged, self._undone = "", "", set(), {}

    def reverted(
        self, base: BaseBranch, tip: str, landings: Landings, on_board: Callable[[str], bool]
    ) -> frozenset[str]:
        """Files that are `on_board` count for nothing: to set a status back is no revert."""
        if base.name != self._base:
            self._base, self._tip, self._judged, self._undone = base.name, "", set(), {}
        merges = {merge.commit: merge for merge in landings.merged}
        fresh = [commit for commit, merge in merges.items() if _key(merge) not in self._judged]
        if merges and (fresh or tip != self._tip):
            undone = {commit: by for commit, by in self._undone.items() if commit in merges}
            review = HistoryReview(base, tip, merges, landings.coming, on_board, self._changes, undone)
            if self._tip not in ("", tip):
                fresh = review.since(self._tip, fresh)
            if fresh and fresh != [tip]:
                review.from_the_start(fresh)
            self._tip, self._undone, self._judged = tip, undone, set(map(_key, merges.values()))
            self._save()
        return frozenset(self._undone.keys() & merges.keys())

    def _save(self) -> None:
        if self._writes:
            kept = {
                "base": self._base,
                "tip": self._tip,
                "judged": list(self._judged),
                "undone": self._undone,
            }
            with suppress(OSError):
                write_atomically(self._path, json.dumps(kept).encode())
