"""After `down`, a task, a revert or a queued ticket starts alone. The rest waits for `run` or `resume`."""

from .. import events
from ..agent_jobs import Dismiss
from ..context import Context
from ..jobs import Land, WriteStatus
from ..run import transitions
from ..state import PendingJob, State


def come_up(cx: Context, alone: str | None = None) -> None:
    """Every scope does, unless one is to come up `alone`."""
    down = (name for name, scope in cx.state.scopes.items() if not scope.ended and cx.is_down(name))
    cx.shared.left_down = [name for name in down if name != alone] if alone else []
    cx.shared.down = False


def due_jobs(state: State) -> dict[int, PendingJob]:
    """Those that are to be done now. The others wait in the state."""
    return {number: pending for number, pending in state.jobs.items() if _is_due(state, pending)}


def _is_due(state: State, pending: PendingJob) -> bool:
    if state.shared.down:
        return isinstance(pending.job, Dismiss)
    # A landing cannot be called back, and would hold up the merge queue.
    if not state.shared.left_down or isinstance(pending.job, Dismiss | Land | WriteStatus):
        return True
    owner = state.runs.get(pending.ticket or "") or state.queued.get(pending.ticket or "")
    return not owner or owner.scope not in state.shared.left_down


def make_way(cx: Context) -> None:
    """A run that stays down keeps no place in the gates or the merge queue."""
    for run in cx.state.runs.values() if cx.shared.left_down else ():
        has_place = run.id in cx.shared.merge_queue or (run.candidate and not run.job)
        if has_place and cx.is_down(run.scope) and not cx.is_landing(run):
            transitions.withdraw(cx, run)


def go_down_again(cx: Context) -> None:
    """Once all that started alone has ended, so that the supervisor leaves."""
    if not cx.shared.left_down:
        return
    unfinished = [name for name, scope in cx.state.scopes.items() if not scope.ended]
    if all(map(cx.is_down, unfinished)) and not any(it.ticket for it in due_jobs(cx.state).values()):
        cx.shared.left_down, cx.shared.down = [], bool(unfinished)
        if unfinished:
            cx.emit(events.WentDown(None, "The other runs are still down; `wavedeck resume` carries on"))
