"""Warns as a budget runs out, and ends the agents when it has. Work that needs no agent still lands."""

from ...budget import NEARLY_SPENT, Budget
from ...errors import Refusal
from .. import events
from ..context import Context
from ..run import transitions
from ..state import Run
from . import spending


def set_run_budget(cx: Context, name: str, budget: Budget) -> str:
    scope = cx.state.scopes.get(name)
    if scope is None or scope.ended:
        raise Refusal(f"{name} is not running. `wavedeck run {name} --budget N` starts it with a budget.")
    before, scope.budget = scope.budget, budget
    text = f"{name} has spent {spending.spent_of(budget, scope.usage)}"
    if not (budget and scope.usage.requests):
        text = f"{name} has a budget of {budget}" if budget else f"{name} has no budget"
    if budget != before:
        cx.emit(events.Note(None, text, epic=name))
    return f"{text}."


def warn_of_run_budgets(cx: Context) -> None:
    for name, scope in cx.state.scopes.items():
        if scope.ended or (share := spending.run_share(cx, scope)) < NEARLY_SPENT:
            continue
        if (budget := spending.run_budget(cx, scope)) != scope.warned_of:
            scope.warned_of = budget
            text = f"The run {name} has spent {spending.spent_of(budget, scope.usage)}"
            cx.emit(events.BudgetWarning(None, text, cause="run", epic=name, notice=share < 1))


def enforce_budgets(cx: Context, run: Run, all_reached: list[spending.ReachedBudget]) -> None:
    if run.stage == "closing" or run.leaving:
        return
    budget, share = cx.settings.budget.ticket, spending.ticket_share(cx, run)
    if share >= NEARLY_SPENT and run.warned_of != budget:
        run.warned_of = budget
        text = f"It has spent {spending.spent_of(budget, run.usage - run.budget_start)}"
        text += " since that was last granted" * bool(run.budget_start.requests)
        cx.emit(events.BudgetWarning(run.id, text, cause="ticket", notice=share < 1))
    _warn_if_uncounted(cx, run)
    reached = spending.budget_that_holds(all_reached, run.id, run.scope)
    code = run.need.code if run.need else None
    if (
        run.need
        and code == "run-budget"
        and not (reached and run.need.lead == events.headline(reached.reason))
    ):
        run.need, cx.changed = None, True
    elif code == "ticket-budget" and share < 1:
        cx.emit(events.Note(run.id, "Its budget was raised, so it carries on"))
        run.need = None
    if share < 1 and not reached:
        return
    if run.turn and run.turn.given and run.stage == "turn":
        transitions.take_turn_back(run.turn, run.sessions[run.turn.role])
    for session in [session for session in run.sessions.values() if session.to_dismiss]:
        transitions.end_agent(cx, run, session)
        cx.changed = True
    if run.stage != "turn" or run.need:
        return
    if share >= 1:
        reason = f"It has reached its budget of {budget}. Its work is kept, and `retry` grants as much again"
        transitions.block(cx, run, "ticket-budget", reason)
    elif reached:
        run.hold = None
        run.need = transitions.raise_need(cx, run.id, "run-budget", reached.reason, command=reached.command)


def _warn_if_uncounted(cx: Context, run: Run) -> None:
    if run.files and not (run.usage.requests or run.by_hand) and (author := run.sessions.get("ticket")):
        scope = cx.state.scopes[run.scope]
        if not scope.has_uncounted and spending.has_chosen_budget(cx, scope):
            scope.has_uncounted = True
            text = f"{author.agent} has told nothing of its usage, so no budget can stop it"
            cx.emit(events.BudgetWarning(run.id, text, cause="uncounted", notice=True))
