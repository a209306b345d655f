"""Which queued tickets may start, in what order, and the acceptance that comes before anything is made."""

from dataclasses import replace
from typing import NamedTuple

from ...board.conflicts import overlap
from ...board.plan import natural_key
from ...board.ticket import Ticket
from ...errors import Refusal
from ...workflow.advance import begin
from ...workflow.graph import Work
from ..agent import sessions
from ..context import Context
from ..jobs import Checkout, Failed, Inspect, Obstacle, Result
from ..run import finish, transitions
from ..state import Queued, Run
from . import stacking

REINSPECT_AFTER = 3.0
BLOCKERS_NAMED = 5


class UnderWay(NamedTuple):
    """What is under way, gathered once for all the queued tickets."""

    runs: dict[str, str]  # Each ticket that has a run, and that run.
    tickets: list[Ticket]
    particular: list[Ticket]  # Those that have a scope, or name a conflict.


def _under_way(cx: Context) -> UnderWay:
    runs = cx.state.runs.values()
    working = (cx.board.tickets.get(run.work.id) for run in runs if run.work and run.stage != "closing")
    tickets = list(filter(None, working))
    owners = {run.work.id: run.id for run in runs if run.work} | {run.id: run.id for run in runs}
    return UnderWay(owners, tickets, [ticket for ticket in tickets if ticket.scope or ticket.conflicts_with])


def admit(cx: Context, cleared: str | None = None) -> None:
    """Inspects the next tickets that have room. `cleared` has just passed its inspection."""
    beside = _under_way(cx)
    startable = [name for name in list(cx.state.queued) if _is_startable(cx, name, beside)]
    if not startable:
        return
    queued, runs = cx.state.queued, cx.state.runs.values()
    free = cx.settings.max_agents - sum(sessions.at_work(run) or _claims_place(cx, run) for run in runs)
    if cx.settings.schedule == "serial":
        free = min(free, 0 if any(map(_is_under_way, runs)) else 1)
    if free <= 0 or cx.deck.paused:
        return
    startable.sort(key=lambda name: (name != cleared, queued[name].job is None, *_rank(cx, name)))
    open_waves = _open_waves(cx, startable)
    starting: list[Ticket] = []
    for name in startable:
        entry, ticket = queued[name], cx.board.tickets[name]
        if free <= 0:
            break
        if open_waves[entry.scope] < _wave(cx, name) or any(overlap(ticket, other) for other in starting):
            continue
        if name == cleared:
            _accept(cx, ticket, entry)
        elif entry.job is None and cx.reached(entry.not_before):
            queued[name] = replace(
                entry, job=cx.start(name, Inspect(Checkout.of(name), _was_given_up(cx, name)))
            )
        if name == cleared or not entry.obstacle:
            free -= 1
            starting.append(ticket)


def _was_given_up(cx: Context, name: str) -> bool:
    past = cx.state.past.get(name)
    return bool(past and past.given_up and past.kept)


def _claims_place(cx: Context, run: Run) -> bool:
    """A run that is under way comes before a new one, also in the instant between two of its steps."""
    if run.turn and sessions.wants_place(run):
        return not sessions.is_limited(cx, run.turn.agent)
    return run.stage == "entering" and not run.blocked and cx.node(run).kind == "agent"


def _is_under_way(run: Run) -> bool:
    return not run.blocked and run.stage != "closing"


def _wave(cx: Context, name: str) -> int:
    if cx.settings.schedule == "flow":
        return 0
    entry = cx.state.queued.get(name) or cx.state.runs[name]
    return cx.state.scopes[entry.scope].waves.get(name, 0)


def _rank(cx: Context, name: str) -> tuple[int, object]:
    """Under `flow`, the longest remaining chain goes first."""
    first = -cx.state.queued[name].chain if cx.settings.schedule == "flow" else _wave(cx, name)
    return first, natural_key(name)


def _open_waves(cx: Context, startable: list[str]) -> dict[str, int]:
    """For each scope, the latest wave that may start."""
    entries = [(cx.state.queued[name], name) for name in startable]
    unfinished = [(entry.scope, name) for entry, name in entries if not entry.obstacle]
    if cx.settings.schedule == "waves":
        unfinished += [
            (run.scope, run.id)
            for run in cx.state.runs.values()
            if run.kind == "ticket" and _is_under_way(run) and not stacking.can_build_on(cx, run.id)
        ]
    waves = {entry.scope: 1 << 30 for entry, _ in entries}
    for scope, name in unfinished:
        waves[scope] = min(waves.get(scope, 1 << 30), _wave(cx, name))
    return waves


def _is_startable(cx: Context, name: str, beside: UnderWay) -> bool:
    """Also records why not, in the ticket's thread, once."""
    entry = cx.state.queued[name]
    reason, command = _hindrance(cx, name, entry, beside)
    hindered = bool(reason)
    if not hindered and entry.obstacle:
        reason, command = entry.obstacle, "queue {}"
    if reason != entry.reason or entry.startable == bool(reason):
        need = transitions.raise_need(cx, name, "held", reason, command=command) if command else None
        # The list of open blockers shrinks as they land, which is no news.
        if reason and not command and not (reason.startswith("Waits for") and entry.reason[:9] == reason[:9]):
            cx.emit(name, "held", reason)
        cx.state.queued[name] = replace(entry, reason=reason, need=need, startable=not reason)
        cx.stirred = True
    return not hindered


def _hindrance(cx: Context, name: str, entry: Queued, beside: UnderWay) -> tuple[str, str]:
    """Why the ticket may not start, and what a person could type if it takes one."""
    ticket = cx.board.tickets.get(name)
    if ticket is None:
        faults = (problem.message for problem in cx.board.problems if problem.ticket == name)
        return next(faults, "It is no longer on the board"), "stop {}"
    if blockers := [b for b in _open_blockers(cx, ticket) if not stacking.can_build_on(cx, b)]:
        more = f" and {len(blockers) - BLOCKERS_NAMED} more" if len(blockers) > BLOCKERS_NAMED else ""
        return f"Waits for {', '.join(blockers[:BLOCKERS_NAMED])}{more}", ""
    if ticket.attention_required:
        return (
            f"attention_required is set in {ticket.source or name}: {ticket.attention_required}",
            "queue {}",
        )
    if ticket.status in ("doing", "review") and not entry.explicit:
        return f"The tracker says that someone else has it ({ticket.status})", "queue {}"
    if name in beside.runs:
        return f"It already has a run ({beside.runs[name]})", ""
    for other in beside.tickets if ticket.conflicts_with else beside.particular:
        if other.id not in ticket.blocked_by and (why := overlap(ticket, other)):
            return f"Cannot run beside {other.id}: {why}", ""
    if sessions.is_limited(cx, agent := ticket.agent or cx.settings.agent.use):
        return f"The usage limit of {agent} is reached", ""
    return "", ""


def _open_blockers(cx: Context, ticket: Ticket) -> list[str]:
    return [blocker for blocker in ticket.blocked_by if not cx.is_closed(blocker)]


def on_inspected(cx: Context, name: str, result: Result) -> None:
    obstacle = result.reason if isinstance(result, Obstacle | Failed) else ""
    _note_obstacle(cx, name, obstacle)
    if not obstacle:
        admit(cx, cleared=name)


def _note_obstacle(cx: Context, name: str, obstacle: str) -> None:
    not_before = cx.now + REINSPECT_AFTER if obstacle else 0
    cx.state.queued[name] = replace(cx.state.queued[name], job=None, obstacle=obstacle, not_before=not_before)
    cx.stirred = True


def _accept(cx: Context, ticket: Ticket, entry: Queued) -> None:
    template = cx.world.template_name(ticket)
    try:
        graph = cx.world.template(template)
        known = {"ticket": ticket.id, "epic": ticket.epic or ""}
        progress = begin(graph, {name: known[name] for name in graph.inputs if name in known})
    except Refusal as fault:
        _note_obstacle(cx, ticket.id, str(fault))
        return
    work = Work(id=ticket.id, title=ticket.title)
    run = Run(
        ticket.id, ticket.title, entry.scope, "ticket", template, cx.keep(graph), progress, cx.now, work
    )
    run.agent = ticket.agent
    beneath = _open_blockers(cx, ticket)
    stacking.stack(cx, run, beneath)
    del cx.state.queued[ticket.id]
    cx.state.past.pop(ticket.id, None)
    cx.state.runs[ticket.id] = run
    on_top = f", on top of {', '.join(beneath)}" if beneath else ""
    cx.emit(ticket.id, "accepted", f"Accepted as {template}{on_top}", branch=run.site.branch)
    if not cx.world.in_git:
        finish.set_ticket_status(cx, ticket.id, "doing")
