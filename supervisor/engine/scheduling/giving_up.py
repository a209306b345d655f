"""Work that the operator gives up: a ticket that is dropped, or a run that starts over.

Its agents are ended, its pull request is closed, and its work is kept. Only then does anything else change.
"""

from ...board.plan import natural_key
from ...board.pull_request import PullRequest
from ...codes import Dependants
from ...digraph import reachable, reverse
from ...workflow.advance import begin
from .. import events, milestones
from ..context import Context
from ..jobs import ClosePullRequest, Job, KeepWork, Result, SetAside, WasSetAside
from ..run import finish, steps, transitions
from ..state import Leaving, Run
from . import scopes


def leave(cx: Context, run: Run, leaving: Leaving) -> None:
    transitions.end_sessions(cx, run)
    milestones.end_milestones(cx, run, "given up")
    leaving.published = run.published or (run.leaving.published if run.leaving else None)
    leaving.withdrawn = not (run.remote_heads and (leaving.published or cx.settings.ship.via == "pr"))
    if run.published:
        cx.cancel(run.published.job)
        run.published.job = None
    run.leaving, run.published, run.turn, run.paused_turn, run.fixer = leaving, None, None, None, None
    transitions.set_stage(cx, run, "entering")


def drive_leaving(cx: Context, run: Run, leaving: Leaving) -> None:
    if run.blocked or run.job or run.pr_is_merged or cx.is_dismissing(run):
        return
    job: Job = SetAside(run.checkout, leaving.keep_as, "") if leaving.keep_as else KeepWork(run.checkout)
    if not leaving.withdrawn:
        job = ClosePullRequest(run.checkout, leaving.published.request.number if leaving.published else None)
    run.job = cx.start(run.id, job)


def on_step_done(cx: Context, run: Run, leaving: Leaving, job: Job, result: Result) -> None:
    if isinstance(result, WasSetAside):
        _begin_again(cx, run, result)
    elif isinstance(job, KeepWork):
        run.leaving, run.given_up = None, True
        if run.kind == "ticket":
            drop_ticket(cx, run.id, leaving.dependants)
        else:
            run.failure = "Dropped by the operator"
        transitions.set_stage(cx, run, "closing")
    elif isinstance(result, PullRequest) and result.state == "merged" and leaving.published:
        cx.emit(events.Note(run.id, f"{result.url} had just been merged, so its work is not given up"))
        run.published, leaving.published = leaving.published, None
        run.published.request, run.published.trouble = result, ""
    else:
        leaving.withdrawn, leaving.published = True, None
        if isinstance(result, PullRequest):
            cx.emit(events.PullRequestChanged(run.id, f"Closed {result.url}", url=result.url))


def _begin_again(cx: Context, run: Run, result: WasSetAside) -> None:
    if run.tally.get("unfinished merges"):  # One of its notes may be of a conflict that is now gone.
        transitions.drop_notes(cx, run)
    if unsent := "\n\n".join(comment.told(run.commit) for comment in run.comments.values()):
        cx.emit(events.Note(run.id, "These comments were on the work that was given up", unsent))
    run.comments, run.rejection = {}, None
    beneath = {name: cx.state.runs.get(name) for name in run.stacked}
    run.stacked = {name: run.stacked[name] for name, other in beneath.items() if other and not other.given_up}
    run.progress = begin(cx.graph(run), run.progress.inputs)
    run.leaving, run.prepared, run.allowed, run.pr, run.flaky = None, False, None, None, False
    run.working_node, run.working_outputs, run.outputs, run.tally, run.passed = None, {}, {}, {}, []
    run.checkpoint = run.summary = run.undone = run.summary_step = run.reviewed = run.loop_start = ""
    if run.kind == "workflow":
        run.work, run.ticket_digest = None, ""
    steps.on_set_aside(cx, run, result)
    transitions.set_stage(cx, run, "entering")


def waiting_on(cx: Context, name: str, fate: Dependants) -> list[str]:
    """Those that are parked hold up the rest, so only a drop goes down the whole chain."""
    tickets = cx.board.tickets
    above = reachable([name], lambda other: tickets[other].epics if other in tickets else ())
    others = (t for t in tickets.values() if t.id not in above and not cx.is_closed(t.id))
    dependants = reverse({ticket.id: ticket.blocked_by for ticket in others})

    def following(other: str) -> list[str]:
        inside = (child.id for child in cx.board.children.get(other, ()) if not cx.is_closed(child.id))
        return [*dependants.get(other, ()), *inside]

    found = reachable([name], following)[1:] if fate == "drop" else dependants.get(name, [])
    return sorted(found, key=natural_key)


def drop_ticket(cx: Context, name: str, fate: Dependants) -> None:
    """For a ticket that has no run, or no longer. Its dependants would take `archived` for done."""
    for other in waiting_on(cx, name, fate) if fate != "keep" else ():
        run = cx.state.runs.get(other)
        if run and (cx.is_past_recall(run) or (run.leaving and not run.leaving.keep_as)):
            continue
        if fate == "drop":
            cx.emit(events.Note(other, f"Dropped with {name}, on which it waited"))
            if run:
                leave(cx, run, Leaving(dependants="keep"))
            else:
                _archive(cx, other)
        elif not run:
            _park(cx, other, name)
        elif name not in run.stacked:
            _hold_back(cx, run, name)
    for run in cx.state.runs.values():
        if name in run.stacked and not (cx.is_past_recall(run) or run.leaving):
            _hold_back(cx, run, name)
    _archive(cx, name)


def _archive(cx: Context, name: str) -> None:
    if name in cx.state.queued:
        scopes.dequeue(cx, name, "it was dropped")
    if name in cx.shared.parking:
        cx.shared.parking.remove(name)
    cx.shared.dropped.append(name)
    finish.set_ticket_status(cx, name, "archived")
    cx.compare_board = True


def _park(cx: Context, name: str, blocker: str) -> None:
    cx.unqueue(name)
    cx.shared.parked_for[name] = blocker
    cx.emit(events.Note(name, f"Parked, since its blocker {blocker} was dropped"))
    if name not in cx.shared.parking and (
        cx.board.tickets[name].status != "backlog" or name in cx.state.writes
    ):
        cx.shared.parking.append(name)
        finish.set_ticket_status(cx, name, "backlog")


def _hold_back(cx: Context, run: Run, blocker: str) -> None:
    transitions.end_agents(cx, run)
    if blocker in run.stacked:
        transitions.block(cx, run, "stack-abandoned", f"It is built on {blocker}, which was dropped")
    else:
        transitions.block(cx, run, "stopped", f"Its blocker {blocker} was dropped")
