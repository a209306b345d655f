"""Adds up what the agents spend."""

from dataclasses import replace

from ...agents.usage import Allowance
from .. import events
from ..agent_jobs import UsageSeen
from ..context import Context

MAX_WINDOWS = 4


def on_usage(cx: Context, seen: UsageSeen) -> None:
    for name, more in seen.added.items():
        if run := cx.state.runs.get(name):
            run.usage += more
        elif run := cx.state.past.get(name):
            cx.state.past[name] = replace(run, usage=run.usage + more)
        if run and (scope := cx.state.scopes.get(run.scope)):
            scope.usage += more
    for agent, allowance in seen.allowances:
        _note_allowance(cx.shared.allowances.setdefault(agent, {}), allowance)
    for name, complaint in seen.complaints:
        cx.emit(events.Note(name, complaint))


def _note_allowance(windows: dict[str, Allowance], told: Allowance) -> None:
    """Agents share a subscription, and one that has been at rest tells an old figure."""
    known = windows.get(told.window)
    if known and known.resets_at and told.resets_at:
        if (told.resets_at, told.used_percent) < (known.resets_at, known.used_percent):
            return
    elif not known and len(windows) >= MAX_WINDOWS:
        del windows[next(iter(windows))]
    windows[told.window] = told
