"""Unreachable is not gone: a run that is cut off from its host is held, and its clocks stand still."""

from dataclasses import replace

from .. import capacity, events
from ..context import Context
from ..inputs import HostSeen
from ..jobs import HandIn, KeepWork, Prepare, RunCommand, SetAside, Update
from ..needs import Hold
from ..run import transitions
from ..state import CutOff, HostState, Run
from . import placement

SLEEP = 5.0  # The wall clock gains less than this while the machine is awake.


def on_host_seen(cx: Context, seen: HostSeen) -> None:
    if seen.ticket is None:
        known = cx.shared.hosts.get(seen.host, HostState())
        able = known.can_confine if seen.trouble else seen.can_confine
        cx.shared.hosts[seen.host] = HostState(True, seen.trouble, able)
        before, what = known.trouble, seen.host
    elif run := cx.state.runs.get(seen.ticket):
        before, what = run.troubles.pop(seen.host, ""), f"Its container on {seen.host}"
        if seen.trouble:
            run.troubles[seen.host] = seen.trouble
    else:
        return
    if bool(before) != bool(seen.trouble):
        text = f"{what} cannot be reached: {seen.trouble}" if seen.trouble else f"{what} is back"
        cx.emit(events.HostChanged(seen.ticket, text, name=seen.host, reachable=not seen.trouble))


def forget_hosts(cx: Context) -> None:
    """What another supervisor saw is no ground to place or move anything."""
    used = {run.host for run in cx.state.runs.values()}
    used |= {pending.job.settings.host for pending in cx.state.jobs.values()}
    known = cx.shared.hosts.items()
    cx.shared.hosts = {host: replace(it, seen=False) for host, it in known if host in used}
    for run in cx.state.runs.values():
        run.troubles = {}
        if run.cut_off:
            run.cut_off = replace(run.cut_off, trouble="")


def follow_hosts(cx: Context) -> None:
    for run in cx.state.runs.values():
        trouble, before = capacity.trouble_of(cx, run.host, run), run.cut_off
        if trouble == "":
            if before:
                _restart_clocks(cx, run, before.stopped)
            run.cut_off = None
        elif before and before.trouble and trouble and abs(cx.slept - before.slept) < SLEEP:
            run.cut_off = replace(before, trouble=trouble)
        else:  # After a sleep, the fault may well be this machine's.
            run.cut_off = CutOff(trouble or "", cx.now, before.stopped if before else cx.now, cx.slept)
        _hold(cx, run)


def _restart_clocks(cx: Context, run: Run, stopped: float) -> None:
    for session in run.sessions.values():
        session.since += cx.now - max(stopped, session.since)
        session.posted += cx.now - max(stopped, session.posted)
        if session.answer_again > stopped:
            session.answer_again += cx.now - stopped


def _needs_host(cx: Context, run: Run) -> bool:
    """Gates, decisions and landing go on without it."""
    if run.blocked or run.stage == "closing":
        return False
    in_folder = isinstance(cx.job(run.job), Prepare | HandIn | Update | SetAside | KeepWork | RunCommand)
    return in_folder or (run.stage == "turn" and not run.need)


def _hold(cx: Context, run: Run) -> None:
    trouble = run.cut_off.trouble if run.cut_off else ""
    for session in run.sessions.values() if trouble else ():
        session.need = None  # Nobody could answer it. It is raised again if it still stands.
    if trouble and _needs_host(cx, run):
        reason = events.headline(f"Waits for {run.host}, which cannot be reached", trouble)
        if placement.destinations(cx, run):
            reason = f"{reason.rstrip('.')}. `wavedeck retry {run.id}` moves it now"
        if not run.waits_for_host:
            transitions.withdraw(cx, run)
            transitions.hold(cx, run, "unreachable", reason)
        run.hold = Hold("unreachable", reason)  # Another wording of the cause is no news.
    elif run.waits_for_host and not capacity.is_unplaced(cx, run):
        run.hold, cx.changed = None, True
