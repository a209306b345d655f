"""Puts each run on a host, and moves it when that host is lost."""

from ...settings import LOCAL
from .. import capacity, events, milestones
from ..agent import provider_limits, sessions
from ..context import Context
from ..needs import Hold
from ..run import steps, transitions
from ..state import Run


def _claims_room(cx: Context, run: Run) -> bool:
    """Whether it has an agent at work on its host, or is about to."""
    if run.need or run.stage == "closing":
        return sessions.at_work(run)
    if run.stage == "turn" and run.turn and not sessions.at_work(run):
        return not provider_limits.is_limited(cx, provider_limits.agent_for(cx, run, run.turn))
    is_next = run.stage == "entering" and cx.node(run).kind == "agent"
    return is_next or not run.prepared or sessions.at_work(run)


def claimed_places(cx: Context, but: Run | None = None) -> capacity.Places:
    return capacity.Places(cx, (run for run in cx.runs_up() if run is not but and _claims_room(cx, run)))


def room_for_new(cx: Context) -> int:
    """How many more tickets may start."""
    places = claimed_places(cx)
    room = sum(max(places.room_on(host), 0) for host in capacity.usable_hosts(cx))
    return min(places.free, room) - sum(capacity.is_unplaced(cx, run) for run in cx.runs_up())


def place_runs(cx: Context) -> None:
    """Only tickets wait for room. Any other run goes to a full host, and waits there for its turn."""
    for run in cx.runs_up():
        if run.blocked:
            continue
        if capacity.is_unplaced(cx, run):
            if hosts := capacity.usable_hosts(cx):
                run.confined = False
                _put(cx, run, max(hosts, key=claimed_places(cx).room_on))
            else:
                run.hold = Hold("no-host", capacity.why_no_host(cx))
        elif run.cut_off and run.waits_for_host:
            is_lost = cx.reached(run.cut_off.since + cx.settings.watch.lost_after)
            if is_lost or not run.commit:
                places = claimed_places(cx, but=run)
                # One with nothing made does not go back and forth between hosts that cannot start it.
                tried = () if is_lost else run.troubles
                hosts = [h for h in destinations(cx, run) if h not in tried]
                if not run.leaving or run.leaving.keep_as:  # One that is dropped needs no agent.
                    hosts = [h for h in hosts if places.room_on(h) > 0]
                if hosts:
                    _move(cx, run, hosts, places)


def keep_home(cx: Context, run: Run) -> None:
    """Even if this machine takes no new work: only commits travel, and its folder may hold more."""
    cx.emit(events.Note(run.id, f"Stays on this machine, which has its folder {run.checkout.folder}"))
    run.confined = False
    _put(cx, run, "")


def destinations(cx: Context, run: Run) -> list[str]:
    """Its own host is among them if only its container is lost."""
    return capacity.usable_hosts(cx, confining=run.confined and bool(run.commit))


def move_now(cx: Context, run: Run) -> str:
    """For the operator's order. Returns what to add to the reply."""
    if not (run.is_unreachable and (hosts := destinations(cx, run))):
        return ""
    _move(cx, run, hosts, claimed_places(cx, but=run))
    return f" It moves to {run.host or LOCAL}."


def _move(cx: Context, run: Run, hosts: list[str], places: capacity.Places) -> None:
    host = max(hosts, key=lambda it: (places.room_on(it) > 0, it not in run.troubles, places.room_on(it)))
    where = f"Moves from {run.host} to {host or LOCAL}" if host != run.host else f"Starts anew on {host}"
    kept = ", with its work as it was last fetched" if run.commit else ""
    cx.emit(events.RunMoved(run.id, where + kept, to=host or LOCAL))
    run.moved |= any(session.role != "reviewer" for session in run.sessions.values())
    transitions.end_sessions(cx, run)
    milestones.end_milestone(cx, run, milestones.UNSTICKING, "it moves")
    if steps.ends_turn(run):  # What was fetched may be from before it.
        run.checkpoint = ""
        transitions.set_stage(cx, run, "turn")
    if run.turn and run.stage == "turn":
        run.turn.given, run.turn.aside, run.turn.note = False, False, ""
    cx.cancel(run.job)  # Its stage asks for that again, once the new folder is made.
    run.job, run.prepared, run.confined = None, False, run.confined and bool(run.commit)
    _put(cx, run, host)


def _put(cx: Context, run: Run, host: str) -> None:
    run.troubles.pop(host, None)
    run.host, run.placement, run.cut_off, run.hold = host, cx.number(), None, None
    cx.changed = True
