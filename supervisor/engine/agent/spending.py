"""Adds up what the agents spend, and says how that stands against the budgets."""

import shlex
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from ...agents.usage import NO_USAGE, Allowance, UsageSum
from ...budget import Budget, dollars_text, tokens_text
from .. import events
from ..agent_jobs import UsageSeen
from ..context import Context
from ..state import Run, Scope

MAX_WINDOWS = 4


class ReachedBudget(NamedTuple):
    scope: str
    tickets: Container[str]
    reason: str  # In the same words for every ticket that it holds.
    command: str  # That raises it.


def on_usage(cx: Context, seen: UsageSeen) -> None:
    for name, more in seen.added.items():
        if run := cx.state.runs.get(name):
            run.usage += more
        elif run := cx.state.past.get(name):
            cx.state.past[name] = replace(run, usage=run.usage + more)
        for owner, scope in cx.state.scopes.items():
            if run and (owner == run.scope or (name in scope.waves and not scope.ended)):
                scope.usage += more
                if owner != run.scope:
                    scope.shared_usage += more
                if name in seen.unpriced:
                    _note_unpriced(cx, name, scope, seen.unpriced[name])
    for agent, allowance in seen.allowances:
        _note_allowance(cx.shared.allowances.setdefault(agent, {}), allowance)
    for name, complaint in seen.complaints:
        cx.emit(events.Note(name, complaint))


def _note_unpriced(cx: Context, ticket: str, scope: Scope, model: str) -> None:
    if not scope.unpriced_model:
        scope.unpriced_model = model or "the agent's model"
        if text := unpriced_warning(cx, scope):
            cx.emit(events.BudgetWarning(ticket, text, cause="unpriced", notice=has_chosen_budget(cx, scope)))


def unpriced_warning(cx: Context, scope: Scope) -> str:
    budgets = (run_budget(cx, scope), cx.settings.budget.ticket)
    if not (scope.unpriced_model and scope.usage.unpriced and any(it.unit == "dollars" for it in budgets)):
        return ""
    return (
        f"The price of {scope.unpriced_model} is unknown, so no budget in dollars can stop it. "
        'Under [budget], give one such as "20M tokens".'
    )


def _note_allowance(windows: dict[str, Allowance], told: Allowance) -> None:
    """Agents share a subscription, and one that has been at rest tells an old figure."""
    known = windows.get(told.window)
    if known and known.resets_at and told.resets_at:
        if (told.resets_at, told.used_percent) < (known.resets_at, known.used_percent):
            return
    elif not known and len(windows) >= MAX_WINDOWS:
        del windows[next(iter(windows))]
    windows[told.window] = told


def run_budget(cx: Context, scope: Scope) -> Budget:
    return cx.settings.budget.run if scope.budget is None else scope.budget


def has_chosen_budget(cx: Context, scope: Scope) -> bool:
    """Whether the operator counts on one, beyond the default."""
    settings = cx.settings.budget
    return bool(run_budget(cx, scope) or (settings.ticket and "ticket" in settings.given))


def share_used(budget: Budget, usage: UsageSum, since: UsageSum = NO_USAGE) -> float:
    spent = usage.tokens - since.tokens if budget.unit == "tokens" else usage.dollars - since.dollars
    return round(spent / budget.amount, 9) if budget else 0


def ticket_share(cx: Context, run: Run) -> float:
    return share_used(cx.settings.budget.ticket, run.usage, run.budget_start)


def run_share(cx: Context, scope: Scope) -> float:
    return share_used(run_budget(cx, scope), scope.usage)


def spent_of(budget: Budget, usage: UsageSum) -> str:
    spent = tokens_text(usage.tokens) if budget.unit == "tokens" else dollars_text(usage.dollars)
    return f"{spent} of its budget of {budget}"


def grant_again(cx: Context, run: Run) -> str:
    """If it has reached its budget. Returns what to add to the reply."""
    if ticket_share(cx, run) < 1:
        return ""
    run.budget_start, run.warned_of = run.usage, None
    return f" It may spend another {cx.settings.budget.ticket}."


def reached_budgets(cx: Context) -> list[ReachedBudget]:
    reached = []
    for name, scope in cx.state.scopes.items():
        if not scope.ended and (share := run_share(cx, scope)) >= 1:
            budget = run_budget(cx, scope)
            more = replace(budget, amount=budget.amount * (int(share) + 1))
            command = shlex.join(["wavedeck", "run", *(scope.tickets or [name]), "--budget", more.written])
            reason = f"The run {name} has reached its budget of {budget}"
            reached.append(ReachedBudget(name, scope.waves, reason, command))
    return reached


def budget_that_holds(reached: list[ReachedBudget], ticket: str, scope: str) -> ReachedBudget | None:
    """A ticket in two runs belongs to one, and spends from both."""
    return next((it for it in reached if it.scope == scope or ticket in it.tickets), None)
