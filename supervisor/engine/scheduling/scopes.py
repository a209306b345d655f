"""Keeps each running epic in step with the board: queues its tickets, and closes it when they are done."""

from dataclasses import replace

from ...board.plan import Plan
from ...board.ticket import Ticket
from ...errors import Refusal
from ...workflow.advance import begin
from .. import events
from ..agent import authors
from ..context import Context
from ..inputs import RunEpic, RunWorkflow
from ..queued import Queued
from ..run import branches, finish, transitions
from ..state import Run, Scope
from . import operator_changes, staying_down
from .board_review import BoardReview


def open_scope(
    cx: Context, name: str, tickets: tuple[str, ...] | None, auto: bool, alone: bool = False
) -> Scope:
    scope = cx.state.scopes.get(name)
    if scope is None or scope.ended:
        waves = scope.waves if scope and not cx.board.means_loose(name) else {}
        scope = cx.state.scopes[name] = Scope(cx.now, tickets, waves=waves)
        cx.emit(events.ScopeStarted(None, f"Started {name}", epic=name))
    if auto and not scope.auto:
        cx.emit(events.Note(None, f"{name} is in auto mode", epic=name))
    scope.auto |= auto
    scope.withdrawn = []
    staying_down.come_up(cx, name if alone else None)
    cx.compare_board, cx.reply = True, name
    return scope


def run_epic(cx: Context, order: RunEpic) -> None:
    scope = open_scope(cx, order.name, order.tickets, order.auto)
    scope.drafts, scope.is_just_shown = sorted(cx.world.uncommitted), True
    for ticket in cx.world.plan(order.name, order.tickets).tickets:
        if run := cx.state.runs.get(ticket.id):
            look_again(cx, run)
        elif entry := cx.state.queued.get(ticket.id):
            # Carrying on asks nothing, but naming it does.
            unseen = entry.unseen and entry.scope == order.name
            cx.state.queued[ticket.id] = replace(entry, obstacle="", not_before=0, unseen=unseen)
        if scope.tickets and ticket.status == "backlog":
            scope.withdrawn.append(ticket.id)


def look_again(cx: Context, run: Run) -> None:
    if run.obstructed:
        transitions.set_stage(cx, run, "ready")


def run_workflow(cx: Context, order: RunWorkflow) -> None:
    if order.name not in cx.state.runs:
        graph = order.graph
        progress = begin(graph, order.inputs)
        title = graph.description or graph.name
        run = Run(order.name, title, order.name, "workflow", graph.name, cx.keep(graph), progress, cx.now)
        run.branch = branches.new_checkout(cx, Ticket(run.id, graph.name)).branch
        cx.state.runs[run.id] = run
        cx.emit(events.Accepted(run.id, f"Accepted as {graph.name}", branch=run.checkout.branch))
    open_scope(cx, order.name, (), order.auto)
    look_again(cx, cx.state.runs[order.name])


def enqueue(
    cx: Context, ticket: str, scope: str, *, explicit: bool = False, chain: int = 1, unseen: bool = False
) -> None:
    cx.shared.parked_for.pop(ticket, None)
    cx.state.queued[ticket] = Queued(scope, explicit, chain, unseen)
    cx.emit(events.Enqueued(ticket, "Queued"))


def dequeue(cx: Context, ticket: str, why: str) -> None:
    cx.unqueue(ticket)
    cx.emit(events.Note(ticket, f"No longer queued: {why}"))


def sync_with_board(cx: Context) -> None:
    _note_board_changes(cx)
    cx.memo(BoardReview).begin(cx)
    for name, scope in cx.state.scopes.items():
        if scope.ended:
            continue
        if scope.tickets == ():
            scope.left = int(name in cx.state.runs)
            scope.failed = not scope.left and bool(cx.state.past[name].failure)
            if not scope.left:
                _close_delivered_epic(cx, scope, cx.state.past[name])
        else:
            try:
                scope.left = _sync_plan(cx, name, scope, cx.world.plan(name, scope.tickets))
            except Refusal:
                continue  # The epic is off the board for now, as when another branch is checked out.
            scope.is_just_shown = False
            if scope.tickets is None and not scope.left and not cx.board.means_loose(name):
                _close_epic(cx, name)
        busy = any(run.scope == name for run in cx.state.runs.values())
        writing = any(_belongs_to(cx, ticket, name, scope) for ticket in cx.state.writes)
        if not (scope.left or busy or writing):
            scope.ended = cx.now
            ending = "failed" if scope.failed else "is finished"
            cx.emit(events.ScopeEnded(None, f"{name} {ending}", epic=name))


def _belongs_to(cx: Context, ticket: str, name: str, scope: Scope) -> bool:
    """One that waited on a blocker outside its own epic may never have had a wave."""
    past = cx.state.past.get(ticket)
    return ticket in (name, *scope.inner) or ticket in scope.waves or bool(past and past.scope == name)


def _close_delivered_epic(cx: Context, scope: Scope, run: Run) -> None:
    """A workflow that has merged the last ticket of its input `epic` has finished that too."""
    epic = cx.board.find(run.progress.inputs.get("epic", ""))
    if epic and run.merge_commit and epic.id in cx.board.children and epic.id not in scope.inner:
        scope.inner.append(epic.id)
        _close_epic(cx, epic.id)


def note_reopened(cx: Context, *, fresh: bool = False) -> None:
    """A reading may be older than a merge, and so show its ticket as open. A fresh one cannot be."""
    if fresh:  # Nor can it be older than a revert.
        cx.shared.reverts = {commit: run for commit, run in cx.shared.reverts.items() if run in cx.state.runs}
    for name in list(cx.state.closed) if fresh else cx.memo(BoardReview).doubted_closed(cx):
        ticket, was_seen = cx.board.tickets.get(name), cx.state.closed[name]
        was_seen |= fresh and cx.world.keeps_in_git(name) and name not in cx.state.writes
        if ticket and not ticket.is_open:
            cx.state.closed[name] = True
        elif ticket and was_seen and cx.world.base_exists and name not in cx.state.runs:
            del cx.state.closed[name]  # Someone has reopened it, or reused its id.


def _note_board_changes(cx: Context) -> None:
    operator_changes.park_reverted(cx)
    note_reopened(cx)
    known = cx.board.tickets
    cx.shared.dropped = [name for name in cx.shared.dropped if name not in known or known[name].is_open]
    if (checks := cx.settings.gates.check) != cx.shared.checks and cx.state.runs:
        listed = "; ".join(checks or ["none"])
        cx.emit(events.Note(None, f"The settings changed, and the checks are now: {listed}"))
    cx.shared.checks = checks
    for name in cx.memo(BoardReview).doubted_queued(cx):
        ticket, entry = cx.board.tickets.get(name), cx.state.queued[name]
        if ticket and (cx.is_closed(name) or (ticket.status == "backlog" and not entry.explicit)):
            dequeue(cx, name, "it is done" if name in cx.state.closed else f"its status is {ticket.status}")
        elif ticket and _has_open_children(cx, ticket):
            dequeue(cx, name, "it has tickets of its own")
        elif ticket and cx.board.means_loose(entry.scope) and not (entry.explicit or name in cx.board.loose):
            dequeue(cx, name, f"it is now part of {ticket.epic}" if ticket.epic else "it is now an epic")
    for run in cx.state.runs.values():
        operator_changes.follow_edit(cx, run)
        authors.follow_ticket(cx, run)
        if run.need and run.need.code == "no-check" and checks is not None:
            transitions.set_stage(cx, run, run.stage)
        ticket = cx.board.tickets.get(run.id)
        given_up = ticket and (ticket.status == "archived" or (ticket.status == "done" and run.blocked))
        if ticket and given_up and not cx.is_past_recall(run):
            cx.emit(events.Note(run.id, f"Ending its run, since its status is {ticket.status}"))
            run.given_up = True
            transitions.set_stage(cx, run, "closing")


def _ended_unshipped(run: Run) -> bool:
    return not (run.merge_commit or run.given_up)


def _has_open_children(cx: Context, ticket: Ticket) -> bool:
    return any(not cx.is_closed(child.id) for child in cx.board.children.get(ticket.id, ()))


def _sync_plan(cx: Context, name: str, scope: Scope, plan: Plan, outer: Ticket | None = None) -> int:
    """Queues what is new, and returns how many tickets are unfinished."""
    tally = cx.memo(BoardReview).tally(cx, name, plan)
    if tally.is_new:
        _number_waves(cx, scope, plan, outer)
    for ticket in tally.doubted(cx):
        tally.note(ticket.id, _sync_ticket(cx, name, scope, plan, ticket))
    return tally.left or int(bool(plan.errors))  # A ticket that cannot be read is not a finished one.


def _sync_ticket(cx: Context, name: str, scope: Scope, plan: Plan, ticket: Ticket) -> int:
    """Returns how many unfinished tickets it stands for. `BoardReview` must cover all that this reads."""
    if cx.is_closed(ticket.id):
        return 0
    if (past := cx.state.past.get(ticket.id)) and _ended_unshipped(past) and past.started >= scope.started:
        return 0
    chain = plan.chain.get(ticket.id, 1)
    if ticket.id not in cx.state.runs and (ticket.id in scope.inner or _has_open_children(cx, ticket)):
        return _sync_inner(cx, name, scope, ticket)
    parked = ticket.status == "backlog" or ticket.id in cx.shared.parking
    # A ticket in two runs belongs to the first, unless only the other is up and in auto mode.
    takes_over = scope.auto and not cx.is_down(name)
    if entry := cx.state.queued.get(ticket.id):
        is_ours = entry.scope == name or takes_over > cx.state.scopes[entry.scope].auto
        if is_ours and (entry.chain, entry.scope) != (chain, name):
            cx.state.queued[ticket.id] = replace(entry, chain=chain, scope=name)
    elif run := cx.state.runs.get(ticket.id):
        if takes_over > cx.is_auto(run):
            run.scope, cx.changed = name, True
    elif not (plan.errors or parked or ticket.id in scope.withdrawn):
        # In git, a ticket that an agent adds has already waited for a person's merge.
        is_seen = scope.is_just_shown or cx.world.keeps_in_git(ticket.id)
        enqueue(cx, ticket.id, name, chain=chain, unseen=cx.board.means_loose(name) and not is_seen)
    return int(entry is not None or not (parked and cx.board.means_loose(name)))


def _sync_inner(cx: Context, name: str, scope: Scope, epic: Ticket) -> int:
    """An inner epic is worked through once its own blockers are done."""
    if epic.id not in scope.inner:
        scope.inner.append(epic.id)
    outside = (b for b in epic.blocked_by if b not in cx.board.tickets or cx.board.tickets[b].epic != epic.id)
    if epic.status == "backlog" or epic.id in cx.shared.parking or not all(map(cx.is_closed, outside)):
        return 1
    left = _sync_plan(cx, name, scope, cx.world.plan(epic.id), epic)
    if not left:
        _close_epic(cx, epic.id)
    return left


def _number_waves(cx: Context, scope: Scope, plan: Plan, outer: Ticket | None) -> None:
    if not (new := [name for wave in plan.waves for name in wave if name not in scope.waves]):
        return
    waves = scope.waves = dict(scope.waves)
    for name in new:
        if outer:
            waves[name] = waves.get(outer.id, 1)
        else:
            waves[name] = 1 + max(
                (waves.get(other, 0) for other in cx.board.tickets[name].blocked_by), default=0
            )


def _close_epic(cx: Context, name: str) -> None:
    epic = cx.board.tickets[name]
    if not (cx.is_closed(name) or epic.sign_off or _has_open_children(cx, epic)):
        cx.state.closed[name] = False
        finish.set_ticket_status(cx, name, "done")
        cx.compare_board = True
