"""Which queued tickets may start, in what order, and the acceptance that comes before anything is made."""

from dataclasses import replace
from typing import NamedTuple, cast

from ...board.conflicts import overlap
from ...board.plan import natural_key
from ...board.ticket import Ticket
from ...codes import HoldCode, NeedCode
from ...errors import Refusal
from ...workflow.advance import begin
from ...workflow.graph import Work
from .. import capacity, events, prompts
from ..agent import authors, provider_limits, sessions, spending
from ..context import Context
from ..job_base import Checkout
from ..jobs import Failed, Inspect, Obstacle, Result
from ..needs import NEEDS, Hold
from ..run import branches, finish, transitions
from ..state import Queued, Run
from . import placement, stacking

REINSPECT_AFTER = 3.0
BLOCKERS_NAMED = 5


class UnderWay(NamedTuple):
    """What is under way, gathered once for all the queued tickets."""

    runs: dict[str, str]  # Each ticket that has a run, and that run.
    tickets: list[Ticket]
    particular: list[Ticket]  # Those that have a scope, or name a conflict.
    reached: list[spending.ReachedBudget]


def _under_way(cx: Context) -> UnderWay:
    runs = cx.state.runs.values()
    working = (cx.board.tickets.get(run.work.id) for run in runs if run.work and run.stage != "closing")
    tickets = list(filter(None, working))
    owners = {run.work.id: run.id for run in runs if run.work} | {run.id: run.id for run in runs}
    particular = [ticket for ticket in tickets if ticket.scope or ticket.conflicts_with]
    return UnderWay(owners, tickets, particular, spending.reached_budgets(cx))


def admit(cx: Context, cleared: str | None = None) -> None:
    """Inspects the next tickets that have room. `cleared` has just passed its inspection."""
    under_way = _under_way(cx)
    first, obstacle = _shared_obstacle(cx, under_way)
    startable = []
    for name, entry in list(cx.state.queued.items()):
        hold = _hold(cx, name, entry, under_way)
        if not hold and obstacle and name != first:
            hold = ("same-cause", obstacle)
        elif not hold:
            startable.append(name)
            hold = ("cannot-start", entry.obstacle) if entry.obstacle else None
        if hold != entry.hold or entry.startable == bool(hold):
            _set_hold(cx, name, entry, Hold(*hold) if hold else None, under_way)
    if not startable:
        return
    queued, runs = cx.state.queued, cx.state.runs.values()
    if capacity.uses_hosts(cx):
        free = placement.room_for_new(cx)
    else:
        free = cx.settings.max_agents - sum(sessions.at_work(run) or _claims_place(cx, run) for run in runs)
    if cx.settings.schedule == "serial":
        free = min(free, 0 if any(map(_is_under_way, runs)) else 1)
    if free <= 0 or cx.shared.paused:
        return
    startable.sort(key=lambda name: (name != cleared, queued[name].job is None, *_rank(cx, name)))
    open_waves = _open_waves(cx, startable)
    starting: list[Ticket] = []
    for name in startable:
        entry, ticket = queued[name], cx.board.tickets[name]
        if free <= 0:
            break
        is_early = open_waves[entry.scope] < _wave(cx, name) and not entry.first
        if is_early or any(overlap(ticket, other) for other in starting):
            continue
        if name == cleared:
            _accept(cx, ticket, entry)
        elif entry.job is None and cx.reached(entry.not_before):
            _inspect(cx, name)
        if name == cleared or not entry.obstacle:
            free -= 1
            starting.append(ticket)


def _inspect(cx: Context, name: str) -> None:
    resuming = _was_given_up(cx, name)
    try:
        inspect = Inspect(
            branches.checkout_to_inspect(cx, name, resuming), resuming, name not in cx.state.past
        )
    except Refusal as fault:
        _note_obstacle(cx, name, str(fault))
    else:
        cx.state.queued[name] = replace(cx.state.queued[name], job=cx.start(name, inspect))


def _shared_obstacle(cx: Context, under_way: UnderWay) -> tuple[str, str]:
    """What holds the whole repository, and the one ticket that is inspected until it has gone."""
    entry = cx.state.queued.get(name := cx.shared.obstructed)
    return (name, entry.obstacle) if entry and not _hold(cx, name, entry, under_way) else ("", "")


def _was_given_up(cx: Context, name: str) -> bool:
    past = cx.state.past.get(name)
    return bool(past and past.given_up and past.kept)


def _claims_place(cx: Context, run: Run) -> bool:
    """A run that is under way comes before a new one, also in the instant between two of its steps."""
    if run.turn and sessions.wants_place(run):
        return not provider_limits.is_limited(cx, provider_limits.agent_for(cx, run, run.turn))
    return run.stage == "entering" and not run.blocked and cx.node(run).kind == "agent"


def _is_under_way(run: Run) -> bool:
    return not run.blocked and run.stage != "closing"


def _wave(cx: Context, name: str) -> int:
    if cx.settings.schedule == "flow":
        return 0
    entry = cx.state.queued.get(name) or cx.state.runs[name]
    return cx.state.scopes[entry.scope].waves.get(name, 0)


def _rank(cx: Context, name: str) -> tuple[object, ...]:
    """After `queue --next` comes the most urgent and then, under `flow`, the longest remaining chain."""
    first = -cx.state.queued[name].chain if cx.settings.schedule == "flow" else _wave(cx, name)
    return -cx.state.queued[name].first, cx.board.rank(name), first, natural_key(name)


def _open_waves(cx: Context, startable: list[str]) -> dict[str, int]:
    """For each scope, the latest wave that may start."""
    entries = [(cx.state.queued[name], name) for name in startable]
    unfinished = []
    if cx.settings.schedule == "waves":
        unfinished += [(entry.scope, name) for entry, name in entries if not entry.obstacle]
        unfinished += [
            (run.scope, run.id)
            for run in cx.state.runs.values()
            if run.kind == "ticket" and _is_under_way(run) and not stacking.can_build_on(cx, run.id)
        ]
    waves = {entry.scope: 1 << 30 for entry, _ in entries}
    for scope, name in unfinished:
        waves[scope] = min(waves.get(scope, 1 << 30), _wave(cx, name))
    return waves


def _set_hold(cx: Context, name: str, entry: Queued, hold: Hold | None, under_way: UnderWay) -> None:
    need = None
    if hold and hold.code in NEEDS:
        reached = spending.budget_that_holds(under_way.reached, name, entry.scope)
        command = reached.command if reached and hold.code == "run-budget" else ""
        if hold.code == "sign-off" and (due := _due_sign_off(cx, cx.board.tickets[name])):
            command = due.sign_off or ""
        need = transitions.raise_need(cx, name, cast(NeedCode, hold.code), hold.reason, command=command)
    # The list of open blockers shrinks as they land, which is no news.
    elif hold and not (entry.hold and hold.code == entry.hold.code == "blockers"):
        cx.emit(events.Held(name, hold.reason, code=cast(HoldCode, hold.code)))
    cx.state.queued[name] = replace(entry, hold=hold, need=need, startable=not hold)
    cx.changed = True


def _hold(
    cx: Context, name: str, entry: Queued, under_way: UnderWay
) -> tuple[HoldCode | NeedCode, str] | None:
    """Why the ticket may not start. A bare tuple, as this is asked of every queued ticket at every step."""
    ticket = cx.board.tickets.get(name)
    if ticket is None:
        faults = (problem.message for problem in cx.board.problems if problem.ticket == name)
        return "ticket-missing", next(faults, "It is no longer on the board")
    if cx.board.sign_offs and (due := _due_sign_off(cx, ticket)):
        return "sign-off", f"{due.id} is a sign-off, which no agent may give: {due.title}"
    if blockers := [
        b for b in _open_blockers(cx, ticket) if ticket.sign_off or not stacking.can_build_on(cx, b)
    ]:
        more = f" and {len(blockers) - BLOCKERS_NAMED} more" if len(blockers) > BLOCKERS_NAMED else ""
        return "blockers", f"Waits for {', '.join(blockers[:BLOCKERS_NAMED])}{more}"
    source = ticket.source or name
    if name in cx.world.uncommitted and not (entry.explicit or name in cx.state.scopes[entry.scope].drafts):
        return "uncommitted", f"{source} is not committed. It starts once it is, or is queued"
    if ticket.outsider and entry.vouched != prompts.digest_of(ticket):
        author = f"{ticket.outsider}, who has no write access"
        what = (
            f"was edited after it was queued. Its author is {author}" if entry.vouched else f"is by {author}"
        )
        return "outsider", f"{source} {what}. Read it, and queue it to start it"
    if entry.unseen and not entry.explicit:
        return (
            "unseen",
            "It came after the run began, perhaps from an agent. Read it, and queue it to start it",
        )
    if ticket.attention_required:
        return "attention-required", f"attention_required is set in {source}: {ticket.attention_required}"
    if ticket.status in ("doing", "review") and not entry.explicit:
        return "claimed", f"The tracker says that someone else has it ({ticket.status})"
    if name in under_way.runs:
        return "has-run", f"It already has a run ({under_way.runs[name]})"
    for other in under_way.tickets if ticket.conflicts_with else under_way.particular:
        if other.id not in ticket.blocked_by and (why := overlap(ticket, other)):
            return "overlap", f"Cannot run beside {other.id}: {why}"
    if under_way.reached and (reached := spending.budget_that_holds(under_way.reached, name, entry.scope)):
        return "run-budget", reached.reason
    named = entry.agent or ticket.agent
    if cx.shared.limits and provider_limits.is_limited(cx, agent := provider_limits.new_author(cx, named)):
        return "usage-limit", f"Waits for {provider_limits.describe_limit(cx, agent)}"
    return None


def _due_sign_off(cx: Context, ticket: Ticket) -> Ticket | None:
    """The ticket itself or one of its blockers, once nothing but a person's word is lacking for it."""
    for name in (ticket.id, *ticket.blocked_by):
        gate = cx.board.sign_offs.get(name)
        if gate and not cx.is_closed(name) and not _open_blockers(cx, gate):
            return gate
    return None


def _open_blockers(cx: Context, ticket: Ticket) -> list[str]:
    return [blocker for blocker in ticket.blocked_by if not cx.is_closed(blocker)]


def on_inspected(cx: Context, name: str, result: Result) -> None:
    obstacle = result.reason if isinstance(result, Obstacle | Failed) else ""
    is_shared = isinstance(result, Obstacle) and result.shared
    first, known = _shared_obstacle(cx, _under_way(cx))
    if first == name or not known:
        cx.shared.obstructed = name if is_shared else ""
    _note_obstacle(cx, name, "" if is_shared and cx.shared.obstructed != name else obstacle)
    if not obstacle:
        admit(cx, cleared=name)


def _note_obstacle(cx: Context, name: str, obstacle: str) -> None:
    not_before = cx.now + REINSPECT_AFTER if obstacle else 0
    cx.state.queued[name] = replace(cx.state.queued[name], job=None, obstacle=obstacle, not_before=not_before)
    cx.changed = True


def _accept(cx: Context, ticket: Ticket, entry: Queued) -> None:
    template = cx.world.template_name(ticket)
    try:
        branches.require_free(cx, Checkout.of(ticket.id, entry.branch))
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
    run.branch, run.ticket_digest = entry.branch, prompts.digest_of(ticket)
    authors.take_from_ticket(cx, run, ticket)
    authors.choose_author(cx, run, entry.agent, entry.model)
    beneath = _open_blockers(cx, ticket)
    stacking.stack(cx, run, beneath)
    del cx.state.queued[ticket.id]
    if past := cx.state.past.pop(ticket.id, None):
        run.remote_heads = past.remote_heads  # The branch of its last pull request may still be there.
        run.usage = run.budget_start = past.usage
    finish.forget_merges(cx, {ticket.id})
    cx.state.runs[ticket.id] = run
    on_top = f", on top of {', '.join(beneath)}" if beneath else ""
    cx.emit(events.Accepted(ticket.id, f"Accepted as {template}{on_top}", branch=run.checkout.branch))
    if not cx.world.keeps_in_git(ticket.id):
        finish.set_ticket_status(cx, ticket.id, "doing")
