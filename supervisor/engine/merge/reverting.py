"""`revert`: a run that takes a merge out of the base, through the gates and the queue like any change."""

from ...board.ticket import Ticket
from ...digraph import reachable, reverse
from ...errors import Refusal
from ...workflow.graph import Work
from .. import events
from ..context import Context
from ..inputs import RunRevert
from ..jobs import Undo
from ..run import beginning, branches
from ..scheduling import scopes
from ..state import Merge, Run

BRIEF = (
    "Take the change of commit {commit} out again, and keep all that has landed since working without it. "
    "The branch already holds the revert. Resolve its conflicts, or mend what makes the checks fail, "
    "without bringing the reverted work back."
)


def merge_of(cx: Context, name: str) -> Merge | None:
    run = cx.latest_run(name)
    if run and run.merge_commit in cx.state.merges and (run.kind != "ticket" or name in cx.state.closed):
        return cx.state.merges[run.merge_commit or ""]
    merges = reversed(cx.state.merges.values()) if name in cx.state.closed or cx.shared.reverted else ()
    return next((merge for merge in merges if name in merge.closes), None)


def why_not_revert(cx: Context, name: str) -> str:
    """Empty if it can be reverted."""
    run, merge = cx.state.runs.get(name), merge_of(cx, name)
    if name in cx.board.children:
        return f"{name} is an epic. Revert its tickets one at a time, the latest first."
    if run and run.stage != "closing":
        return f"{name} is not merged. `wavedeck drop {name}` gives it up."
    if (past := run or cx.state.past.get(name)) and past.undo:
        return f"{name} is itself a revert. `wavedeck queue ID` does the ticket afresh."
    if merge is None:
        return f"wavedeck knows of no merge of {name}. If one was made by hand, use `git revert`."
    if merge.commit in cx.shared.reverted:
        return f"{name} is already reverted. `wavedeck queue {name}` starts it again."
    if (other := cx.shared.reverts.get(merge.commit)) in cx.state.runs:
        return f"{name} is already being reverted. `wavedeck run {other}` follows that."
    if (ticket := cx.board.tickets.get(name)) and ticket.in_list and set(merge.files) <= {ticket.source}:
        return f"Only the ticks of {name} landed. `wavedeck set-status {name} backlog` takes them back."
    if merge.onto == merge.commit:
        return f"{name} was merged by hand, so wavedeck cannot tell its commits. Use `git revert`."
    return ""


def revert_token(commit: str) -> str:
    return commit[:8]


def undo_of(cx: Context, name: str, token: str | None = None) -> Undo:
    if reason := why_not_revert(cx, name):
        raise Refusal(reason)
    merge = merge_of(cx, name)
    assert merge is not None
    if token and token != revert_token(merge.commit):
        raise Refusal(f"{name} has changed since you looked, so nothing was done.")
    known = cx.board.tickets.get(name) or cx.latest_run(name)
    parks = tuple(each for each in merge.closes if each not in cx.board.children)
    return Undo(
        merge.commit, merge.onto, merge.head, parks, f'Revert "{name}: {known.title if known else ""}"'
    )


def dependants_of(cx: Context, undo: Undo) -> list[Ticket]:
    """All that are built on it, directly or not."""
    above = reverse({ticket.id: ticket.blocked_by for ticket in cx.board.tickets.values()})
    names = reachable(undo.parks, lambda name: above.get(name, ()))
    return [cx.board.tickets[name] for name in names if name not in undo.parks]


def run_revert(cx: Context, order: RunRevert) -> None:
    undo, name, graph = undo_of(cx, order.ticket, order.token), order.checkout.ticket, order.graph
    branches.require_free(cx, order.checkout)
    progress = beginning.begin_work(graph, name)
    work = Work(id=name, title=undo.subject, text=BRIEF.format(commit=undo.commit[:12]))
    run = Run(name, undo.subject, name, "revert", graph.name, cx.keep(graph), progress, cx.now, work)
    run.undo, run.branch, run.agentless = undo, order.checkout.branch, True
    run.files, run.summary = cx.state.merges[undo.commit].files, undo.body
    run.working_node = next((node.name for node in graph.nodes.values() if node.is_author), None)
    cx.state.runs[name], cx.shared.reverts[undo.commit] = run, name
    scopes.open_scope(cx, name, (), auto=False, alone=True)
    cx.emit(events.Decided(order.ticket, f"The operator has it reverted, by {name}", by="operator"))
    cx.emit(
        events.Accepted(name, f"Reverting {undo.commit[:7]}, the merge of {order.ticket}", branch=run.branch)
    )
