"""Tells a rule which tickets may stand differently since it last looked, so that it can skip the rest.

It compares the state with what it saw then, and is told nothing by whoever changed it.
"""

import weakref
from typing import NamedTuple

from ..context import Context
from ..tracking.tracked_dict import ChangeCursor
from ..world import World
from . import stacking


class Changed(NamedTuple):
    entries: set[str]  # In the queue: they came, went or were replaced.
    standings: set[str]  # What `is_closed` or `can_build_on` says of them, or their run, may have changed.


class ChangedTickets:
    def __init__(self) -> None:
        self._queued, self._closed, self._past = (ChangeCursor[str]() for _ in range(3))
        self._world: weakref.ref[World] | None = None
        self._general: object = None
        self._facts: set[tuple[str, object]] = set()

    def take(self, cx: Context, general: object = None) -> Changed | None:
        """None if any may have. `general` is whatever else the rule reads that bears on every ticket."""
        state = cx.state
        entries, closed = self._queued.take(state.queued), self._closed.take(state.closed)
        past = self._past.take(state.past.kept)
        facts: set[tuple[str, object]] = {(name, stacking.can_build_on(cx, name)) for name in state.runs}
        facts.update((name, "dropped") for name in cx.shared.dropped)
        facts.update((name, "parking") for name in cx.shared.parking)
        is_same = self._world is not None and self._world() is cx.world and general == self._general
        differences = facts ^ self._facts
        self._world, self._general, self._facts = weakref.ref(cx.world), general, facts
        if not is_same or entries is None or closed is None or past is None:
            return None
        return Changed(set(entries), {*closed, *past, *(name for name, _ in differences)})
