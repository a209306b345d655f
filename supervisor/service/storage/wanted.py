"""Which tickets a tracker must read, if it cannot cheaply read them all."""

from collections.abc import Mapping
from typing import Any

from ...engine.state import State


def wanted_by(state: State) -> set[str]:
    """The tickets that the engine is at work on."""
    epics = {run.progress.inputs.get("epic", "") for run in state.runs.values() if run.kind == "workflow"}
    scopes = {name: scope for name, scope in state.scopes.items() if not scope.ended}
    named = ((name,) if scope.tickets is None else scope.tickets for name, scope in scopes.items())
    return epics.union(*named, state.writes) - {""}


def named_in(state: State, arguments: Mapping[str, Any]) -> set[str]:
    """The tickets that a call is about."""
    names = {arguments.get("ticket") or "", *arguments.get("targets", ())}
    if epic := arguments.get("epic"):
        names.update(epic.split(","))
    runs = (state.runs.get(name) or state.past.get(name) for name in names)
    return names - {"", *(run.id for run in runs if run and run.kind != "ticket")}
