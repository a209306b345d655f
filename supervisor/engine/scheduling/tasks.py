"""A task: one piece of work that is on no board, and is a scope of its own."""

from ...board.ticket import Ticket
from ...errors import Refusal
from ...workflow.graph import Work
from .. import events
from ..context import Context
from ..inputs import CarryOn, RunTask
from ..run import beginning, branches
from ..state import Run
from . import scopes

TITLE_LENGTH = 60


def as_ticket(name: str, text: str) -> Ticket:
    """Its title is its first line, or as much of that as suits a commit's subject."""
    line = " ".join(next(filter(str.strip, text.splitlines()), "").lstrip("# ").split()) or name
    if len(line) > TITLE_LENGTH:
        line = (line[:TITLE_LENGTH].rpartition(" ")[0] or line[:TITLE_LENGTH]) + "…"
    return Ticket(name, line, type="task", body="" if line == text.strip() else text.strip())


def is_taken_out(cx: Context, run: Run) -> bool:
    return run.kind == "task" and run.merge_commit in cx.shared.reverted


def can_run_again(cx: Context, run: Run) -> bool:
    return run.kind == "task" and bool(run.ended) and (not run.merge_commit or is_taken_out(cx, run))


def scope_run(cx: Context, names: list[str]) -> Run | None:
    """The run that `run` means, if it is given one that is no ticket's."""
    for name, scope in cx.state.scopes.items():
        if scope.tickets == () and [name.casefold()] == [each.casefold() for each in names]:
            return None if cx.board.find(name) else cx.latest_run(name)
    return None


def carry_on(cx: Context, order: CarryOn) -> None:
    if order.name not in cx.state.runs:
        raise Refusal(f"{order.name} has ended. `wavedeck log {order.name}` shows how.")
    scopes.open_scope(cx, order.name, (), order.auto, order.alone)
    scopes.look_again(cx, cx.state.runs[order.name])


def run_task(cx: Context, order: RunTask) -> None:
    name, graph = order.checkout.ticket, order.graph
    if name in cx.state.runs:
        raise Refusal(f"{name} already has a run.")
    branches.require_free(cx, order.checkout)
    ticket, progress = as_ticket(name, order.text), beginning.begin_work(graph, name)
    work = Work(id=name, title=ticket.title, text=ticket.body)
    run = Run(name, ticket.title, name, "task", graph.name, cx.keep(graph), progress, cx.now, work)
    run.agent, run.branch = order.agent, order.checkout.branch
    if past := beginning.succeed_past_run(cx, run):
        cx.state.merges.pop(past.merge_commit or "", None)
    cx.state.runs[name] = run
    scopes.open_scope(cx, name, (), order.auto, alone=True)
    cx.emit(events.Accepted(name, f"Accepted as {graph.name}: {run.title}", ticket.body, branch=run.branch))
