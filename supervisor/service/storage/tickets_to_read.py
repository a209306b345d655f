"""Which tickets a tracker must read, if it cannot cheaply read them all."""

from collections import deque
from collections.abc import Collection, Mapping
from typing import Any

from ...board.ticket import NO_EPIC, Board
from ...engine.state import State

CALLS_REMEMBERED = 8
REMEMBERED_FOR = 300.0


class AskedAbout:
    """What clients have lately named. The last epic never lapses, since a console may be showing it."""

    def __init__(self) -> None:
        self._calls: deque[tuple[float, set[str]]] = deque(maxlen=CALLS_REMEMBERED)
        self._epics: set[str] = set()

    def note(self, names: Collection[str], board: Board, now: float) -> None:
        found = {name: ticket for name in names if (ticket := board.find(name))}
        epics = {name for name in found if found[name].id in board.children} | {NO_EPIC}.intersection(names)
        if found or epics:
            self._calls.append((now, {*found, *epics}))
            self._epics = epics or self._epics

    def names(self, now: float) -> set[str]:
        return self._epics.union(*(names for when, names in self._calls if now - when < REMEMBERED_FOR))


def wanted_by(state: State) -> set[str]:
    """The tickets that the engine is at work on."""
    epics = {run.progress.inputs.get("epic", "") for run in state.runs.values() if run.kind == "workflow"}
    scopes = {name: scope for name, scope in state.scopes.items() if not scope.ended}
    named = ((name,) if scope.tickets is None else scope.tickets for name, scope in scopes.items())
    parked = (run.undo.parks for run in state.runs.values() if run.undo)
    return epics.union(*named, *parked, state.writes) - {""}


def named_in(state: State, arguments: Mapping[str, Any]) -> set[str]:
    """The tickets that a call is about."""
    names = {arguments.get("ticket") or "", *arguments.get("targets", ())}
    if epic := arguments.get("epic"):
        names.update(epic.split(","))
    runs = (state.runs.get(name) or state.past.get(name) for name in names)
    return names - {"", *(run.id for run in runs if run and run.kind != "ticket")}
