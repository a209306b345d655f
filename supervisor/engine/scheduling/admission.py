"""Starts the queued tickets that have room: each is inspected and accepted before anything is made."""

from dataclasses import replace

from ...board.conflicts import overlap
from ...board.ticket import Ticket
from ...errors import Refusal
from ...workflow.graph import Work
from .. import capacity, events, prompts
from ..agent import authors, provider_limits, sessions
from ..context import Context
from ..job_base import Checkout
from ..jobs import Failed, Inspect, Obstacle, Result
from ..queued import Queued
from ..run import beginning, branches, finish
from ..state import Run
from . import holds, placement, stacking
from .start_order import StartOrder, is_in_progress

REINSPECT_AFTER = 3.0


def admit(cx: Context, cleared: str | None = None) -> None:
    """Inspects the next tickets that have room. `cleared` has just passed its inspection."""
    cx.memo(holds.HoldReview).catch_up(cx)
    if not cx.state.queued.group("unheld"):
        return
    queued, runs = cx.state.queued, cx.runs_up()
    if capacity.uses_hosts(cx):
        free = placement.room_for_new(cx)
    else:
        free = cx.settings.max_agents - sum(sessions.at_work(run) or _claims_place(cx, run) for run in runs)
    if cx.settings.schedule == "serial":
        free = min(free, 0 if any(map(is_in_progress, runs)) else 1)
    if free <= 0 or cx.shared.paused:
        return
    starting: list[Ticket] = []
    for name in cx.memo(StartOrder).tickets(cx, cleared):
        entry, ticket = queued[name], cx.board.tickets[name]
        if free <= 0:
            break
        if any(overlap(ticket, other) for other in starting):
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


def _was_given_up(cx: Context, name: str) -> bool:
    past = cx.state.past.get(name)
    return bool(past and past.given_up and past.kept)


def _claims_place(cx: Context, run: Run) -> bool:
    """A run that is under way comes before a new one, also in the instant between two of its steps."""
    if run.turn and sessions.wants_place(run):
        return not provider_limits.is_limited(cx, provider_limits.agent_for(cx, run, run.turn))
    return run.stage == "entering" and not run.blocked and cx.node(run).kind == "agent"


def on_inspected(cx: Context, name: str, result: Result) -> None:
    obstacle = result.reason if isinstance(result, Obstacle | Failed) else ""
    is_shared = isinstance(result, Obstacle) and result.shared
    first, known = holds.shared_obstacle(cx, holds.gather_under_way(cx))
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
        progress = beginning.begin_work(graph, ticket.id, ticket.epic or "")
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
    beneath = holds.unclosed_blockers(cx, ticket)
    stacking.stack(cx, run, beneath)
    del cx.state.queued[ticket.id]
    if (past := beginning.succeed_past_run(cx, run)) and past.kept:  # It goes on with that branch.
        run.stacked = {name: past.stacked[name] for name in stacking.unlanded(cx, past)} | run.stacked
    finish.forget_merges(cx, {ticket.id})
    cx.state.runs[ticket.id] = run
    on_top = f", on top of {', '.join(beneath)}" if beneath else ""
    cx.emit(events.Accepted(ticket.id, f"Accepted as {template}{on_top}", branch=run.checkout.branch))
    if not cx.world.keeps_in_git(ticket.id):
        finish.set_ticket_status(cx, ticket.id, "doing")
