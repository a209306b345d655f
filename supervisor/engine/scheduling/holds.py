"""Why a queued ticket may not start."""

from dataclasses import replace
from typing import NamedTuple, cast

from ...board.conflicts import overlap
from ...board.ticket import Ticket
from ...codes import HoldCode, NeedCode
from ...errors import first_few
from .. import events, prompts
from ..agent import provider_limits, spending
from ..context import Context
from ..needs import NEEDS, Hold
from ..queued import Queued
from ..run import transitions
from . import stacking
from .changed_tickets import ChangedTickets

BLOCKERS_NAMED = 5


class UnderWay(NamedTuple):
    """What is under way, gathered once for all the queued tickets."""

    runs: dict[str, str]  # Each ticket that has a run, and that run.
    tickets: list[Ticket]
    particular: list[Ticket]  # Those that have a scope, or name a conflict.
    reached: list[spending.ReachedBudget]


def gather_under_way(cx: Context) -> UnderWay:
    runs = cx.state.runs.values()
    working = (cx.board.tickets.get(run.work.id) for run in runs if run.work and run.stage != "closing")
    tickets = list(filter(None, working))
    owners = {run.work.id: run.id for run in runs if run.work} | {run.id: run.id for run in runs}
    particular = [ticket for ticket in tickets if ticket.scope or ticket.conflicts_with]
    return UnderWay(owners, tickets, particular, spending.reached_budgets(cx))


class HoldReview:
    """Keeps each queued ticket's hold true, and asks again only of those whose answer may have changed."""

    def __init__(self) -> None:
        self._changed = ChangedTickets()
        self._under_way = UnderWay({}, [], [], [])

    def catch_up(self, cx: Context) -> None:
        if not cx.state.queued:
            return
        under_way = gather_under_way(cx)
        first, obstacle = shared_obstacle(cx, under_way)
        for name in self._doubted(cx, under_way, (first, obstacle)):
            entry = cx.state.queued[name]
            hold = _hold(cx, name, entry, under_way)
            if not hold and obstacle and name != first:
                hold = ("same-cause", obstacle)
            elif not hold and entry.obstacle:
                hold = ("cannot-start", entry.obstacle)
            if hold != entry.hold or entry.startable == bool(hold):
                _set_hold(cx, name, entry, Hold(*hold) if hold else None, under_way)

    def _doubted(self, cx: Context, under_way: UnderWay, obstacle: tuple[str, str]) -> list[str]:
        """It must cover all that `_hold` reads."""
        drafts = [scope.drafts for scope in cx.state.scopes.values()] if cx.world.uncommitted else []
        waking = cx if cx.state.queued.group("limited") else replace(cx)  # To ask of a limit sets an alarm.
        limits = [
            (agent, end, cx.shared.limits_met.get(agent), provider_limits.is_limited(waking, agent))
            for agent, end in cx.shared.limits.items()
            if provider_limits.is_spent(cx, agent)
        ]
        changed = self._changed.take(cx, (obstacle, under_way.reached, drafts, limits))
        before, self._under_way = self._under_way, under_way
        if changed is None:
            return list(cx.state.queued)
        board = cx.board
        moved = changed.standings | {name for name, _ in before.runs.items() ^ under_way.runs.items()}
        waiting = {other for name in moved for other in board.dependants.get(name, ())}
        guarded = (
            other for name in waiting & board.sign_offs.keys() for other in board.dependants.get(name, ())
        )
        names = {*changed.entries, *moved, *waiting, *guarded}
        if under_way.tickets != before.tickets:
            names |= board.may_overlap
        return cx.state.queued.in_order(names)


def shared_obstacle(cx: Context, under_way: UnderWay) -> tuple[str, str]:
    """What holds the whole repository, and the one ticket that is inspected until it has gone."""
    entry = cx.state.queued.get(name := cx.shared.obstructed)
    if not entry or cx.is_down(entry.scope) or _hold(cx, name, entry, under_way):
        return "", ""
    return name, entry.obstacle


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
    """Why the ticket may not start. A bare tuple, as this is asked of every queued ticket of a new board."""
    ticket = cx.board.tickets.get(name)
    if ticket is None:
        faults = (problem.message for problem in cx.board.problems if problem.ticket == name)
        return "ticket-missing", next(faults, "It is no longer on the board")
    if cx.board.sign_offs and (due := _due_sign_off(cx, ticket)):
        return "sign-off", f"{due.id} is a sign-off, which no agent may give: {due.title}"
    if blockers := [
        b for b in unclosed_blockers(cx, ticket) if ticket.sign_off or not stacking.can_build_on(cx, b)
    ]:
        return "blockers", f"Waits for {first_few(blockers, BLOCKERS_NAMED)}"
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
        if gate and not cx.is_closed(name) and not unclosed_blockers(cx, gate):
            return gate
    return None


def unclosed_blockers(cx: Context, ticket: Ticket) -> list[str]:
    return [blocker for blocker in ticket.blocked_by if not cx.is_closed(blocker)]
