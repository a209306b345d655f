"""How things stand: a run's phase, where its time goes, and whether anything can move without a person."""

from typing import Literal

from . import dialogs, pull_requests, sessions
from .context import Context
from .state import Run, Spending

RunPhase = Literal["running", "fix", "waiting", "blocked", "ready", "pr-open", "merged", "no-ship"]


def phase(run: Run) -> RunPhase:
    if run.stage == "closing":
        return "blocked" if run.failure else "merged" if run.merge_commit else "no-ship"
    if run.blocked:
        return "blocked"
    if run.stage == "ready":
        return "pr-open" if run.published and run.published.trial.head == run.commit else "ready"
    if run.needs:
        return "waiting"
    return "fix" if run.stage == "fix" else "running"


def account(cx: Context, run: Run) -> None:
    spending: Spending | None = None
    if cx.deck.down:
        pass
    elif run.needs:
        spending = "person"
    elif run.stage == "turn" and sessions.at_work(run):
        spending = "agents"
    elif run.trial or run.stage == "command":
        spending = "gates"
    if spending != run.spending:
        if run.spending:
            run.spent[run.spending] = run.spent.get(run.spending, 0) + cx.now - run.spending_since
        run.spending, run.spending_since = spending, cx.now


def _moves_by_itself(cx: Context, run: Run) -> bool:
    if any(s.job or dialogs.will_be_denied(cx, run, s) for s in run.sessions.values() if not run.blocked):
        return True
    if run.need or run.stage == "fix":
        return False
    if run.stage == "ready":
        return bool(run.job or run.trial or run.id in cx.deck.merge_queue or pull_requests.is_current(run))
    if run.turn and sessions.wants_place(run):
        return sessions.is_limited(cx, run.turn.agent)
    return not run.needs


def is_moving(cx: Context, scope: str) -> bool:
    """Whether the scope will get further with no person's help."""
    state = cx.state
    moving = {run.scope for run in state.runs.values() if _moves_by_itself(cx, run)}
    moving |= {entry.scope for entry in state.queued.values() if entry.job and not entry.obstacle}
    if scope in moving or any(state.jobs[write.job].attempts < 3 for write in state.writes.values()):
        return True
    # What waits for its turn, a blocker or the fixer may be set free by the work of another scope.
    waits = any(run.scope == scope and not run.needs for run in state.runs.values()) or any(
        entry.scope == scope and not entry.need for entry in state.queued.values()
    )
    return waits and (bool(moving) or any(until > cx.now for until in cx.deck.limits.values()))
