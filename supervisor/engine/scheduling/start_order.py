"""The order in which the queued tickets that nothing holds would start, kept sorted from step to step."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import NamedTuple

from ...board.plan import natural_key
from ..context import Context
from ..state import Run
from ..tracking.tracked_dict import ChangeCursor
from . import stacking

ANY_WAVE = 1 << 30


class Lane(NamedTuple):
    """Tickets of which all or none are too early to start."""

    scope: str
    wave: int
    is_first: bool
    is_obstructed: bool


class Rank(NamedTuple):
    """After `queue --next` comes the most urgent and then, under `flow`, the longest remaining chain."""

    is_uninspected: bool
    first: int
    priority: int
    lateness: int
    natural: tuple[str | int, ...]
    name: str


class StartOrder:
    def __init__(self) -> None:
        self._cursor = ChangeCursor[str]()
        self._general: object = None
        self._lanes: dict[Lane, list[Rank]] = {}
        self._places: dict[str, tuple[Lane, Rank]] = {}

    def tickets(self, cx: Context, cleared: str | None) -> Iterator[str]:
        """Those of open waves, in runs that are up. `cleared` has just passed its inspection, and leads."""
        self._catch_up(cx)
        waves = self._open_waves(cx)
        lanes = {
            lane
            for lane in self._lanes
            if (lane.is_first or lane.wave <= waves.get(lane.scope, ANY_WAVE)) and not cx.is_down(lane.scope)
        }
        if cleared in self._places and self._places[cleared][0] in lanes:
            yield cleared
        yield from (it.name for it in heapq.merge(*map(self._lanes.__getitem__, lanes)) if it.name != cleared)

    def _open_waves(self, cx: Context) -> dict[str, int]:
        """For each scope, the latest wave that may start."""
        if cx.settings.schedule != "waves":
            return {}
        unfinished = [(lane.scope, lane.wave) for lane in self._lanes if not lane.is_obstructed]
        unfinished += [
            (run.scope, _wave(cx, run.id, run.scope))
            for run in cx.state.runs.values()
            if run.kind == "ticket" and is_in_progress(run) and not stacking.can_build_on(cx, run.id)
        ]
        return dict(sorted(unfinished, reverse=True))

    def _catch_up(self, cx: Context) -> None:
        numbered = () if cx.settings.schedule == "flow" else cx.state.scopes.values()
        general = cx.settings.schedule, cx.board.ranks, [scope.waves for scope in numbered if scope.waves]
        changed = self._cursor.take(cx.state.queued)
        if changed is None or general != self._general:
            changed, self._lanes, self._places = list(cx.state.queued.group("unheld")), {}, {}
        self._general = general
        for name in set(changed):
            if name in self._places:
                lane, rank = self._places.pop(name)
                del self._lanes[lane][bisect_left(self._lanes[lane], rank)]
                if not self._lanes[lane]:
                    del self._lanes[lane]
            if name in cx.state.queued.group("unheld"):
                lane, rank = self._places[name] = _place(cx, name)
                insort(self._lanes.setdefault(lane, []), rank)


def is_in_progress(run: Run) -> bool:
    return not run.blocked and run.stage != "closing"


def _wave(cx: Context, name: str, scope: str) -> int:
    return 0 if cx.settings.schedule == "flow" else cx.state.scopes[scope].waves.get(name, 0)


def _place(cx: Context, name: str) -> tuple[Lane, Rank]:
    entry = cx.state.queued[name]
    wave = _wave(cx, name, entry.scope)
    lateness = -entry.chain if cx.settings.schedule == "flow" else wave
    rank = Rank(entry.job is None, -entry.first, cx.board.rank(name), lateness, *natural_key(name))
    return Lane(entry.scope, wave, bool(entry.first), bool(entry.obstacle)), rank
