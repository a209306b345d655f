"""What follows a merge or the end of a graph: statuses, cleaning, and the record that is kept."""

from dataclasses import replace

from ...board.ticket import Status
from .. import events, milestones, prompts
from ..context import Context
from ..jobs import Clean, Failed, Obstacle, Result, Sync, Undo, Update, WriteStatus
from ..state import Candidate, Merge, Run, StatusWrite
from . import transitions


def closed_by(cx: Context, run: Run) -> tuple[str, ...]:
    """The tickets that the run's merge finishes, or that its revert parks."""
    if run.kind in ("task", "revert"):
        return tuple(name for name in (run.undo.parks if run.undo else ()) if name in cx.board.tickets)
    tickets = [work.id for work in (*run.delivered, run.work) if work]
    if cx.settings.ship.via == "pr" and run.kind == "ticket":
        # The base is never pushed, so an epic's own status has to ride in its last pull request.
        scope = cx.state.scopes[run.scope]
        while (ticket := cx.board.tickets.get(tickets[-1])) and ticket.epic and ticket.epic not in tickets:
            ours = ticket.epic == run.scope or ticket.epic in scope.inner
            siblings = cx.board.children[ticket.epic]
            if not ours or not all(other.id in tickets or cx.is_closed(other.id) for other in siblings):
                break
            tickets.append(ticket.epic)
    return tuple(tickets)


def landed_beneath(cx: Context, run: Run) -> dict[str, str]:
    """The commits of its branch that have shipped, each with the commit that the base has for it."""
    landed = {run.shipped_head: run.merge_commit or ""} if run.shipped_head else {}
    for name, commit in run.stacked.items():
        if name in cx.state.closed:
            blocker = cx.latest_run(name)
            landed[commit] = (blocker and blocker.merge_commit) or ""
    return landed


def set_ticket_status(cx: Context, ticket: str, status: Status) -> None:
    if earlier := cx.state.writes.get(ticket):
        cx.cancel(earlier.job)
    cx.state.writes[ticket] = StatusWrite(status, cx.start(ticket, WriteStatus(ticket, status)))


def on_written(cx: Context, job: WriteStatus, result: Result, attempts: int) -> None:
    write = cx.state.writes.pop(job.ticket)
    cx.compare_board = True
    if isinstance(result, Failed):
        if result.reason != write.fault:
            text = f"Could not set it to {job.status}, and will keep trying: {result.reason}"
            cx.emit(events.Note(job.ticket, text))
        again = cx.start(
            job.ticket, job, after=result.retry_after or 2 ** min(attempts, 8), attempts=attempts + 1
        )
        cx.state.writes[job.ticket] = StatusWrite(job.status, again, result.reason)
    elif isinstance(result, Obstacle):
        cx.emit(events.Note(job.ticket, result.reason))


def forget_merges(cx: Context, tickets: set[str]) -> None:
    """These are being done anew, so what becomes of their earlier merges no longer counts."""
    for merge in [merge for merge in cx.state.merges.values() if not tickets.isdisjoint(merge.closes)]:
        work = {name for name in merge.closes if name not in cx.board.children}
        if work <= tickets:
            del cx.state.merges[merge.commit]
        else:
            rest = tuple(name for name in merge.closes if name not in tickets)
            cx.state.merges[merge.commit] = replace(merge, closes=rest)


def _record(cx: Context, merge: Merge) -> None:
    forget_merges(cx, set(merge.closes))
    if same := cx.state.merges.get(merge.commit):  # Its work was on the base already.
        merge = replace(same, closes=same.closes + merge.closes)
    cx.state.merges[merge.commit] = merge


def park_ticket(cx: Context, name: str, *, is_written: bool = False) -> bool:
    """For one whose merge is off the base. Returns whether it is a ticket that can be parked."""
    ticket, run = cx.board.tickets.get(name), cx.state.runs.get(name)
    if not ticket or name in cx.board.children or (run and run.stage != "closing"):
        return False
    cx.state.closed.pop(name, None)
    cx.unqueue(name)
    if ticket.status not in ("backlog", "archived") and name not in cx.shared.parking:
        cx.shared.parking.append(name)
        if not is_written:
            set_ticket_status(cx, name, "backlog")
    return True


def block_dependants(cx: Context, name: str) -> None:
    """They were built on work that is gone, so whether they ship is the operator's to say."""
    for run in list(cx.state.runs.values()):
        ticket = cx.board.tickets.get(run.work.id) if run.work else None
        if ticket and name in ticket.blocked_by and not (cx.is_past_recall(run) or run.blocked):
            transitions.block(cx, run, "blocker-reverted", f"Its blocker {name} was reverted")


def _note_undone(cx: Context, undo: Undo, commit: str, written: tuple[str, ...]) -> None:
    """It is the operator's own act, so it raises no need."""
    merge = cx.state.merges.get(undo.commit)
    if merge is None or merge.commit in cx.shared.reverted:
        return
    cx.state.merges[merge.commit] = replace(merge, undone_by=commit)
    cx.shared.reverted.append(merge.commit)
    parked = [name for name in merge.closes if park_ticket(cx, name, is_written=name in written)]
    is_task = (past := cx.state.past.get(merge.run)) and past.kind == "task"
    for name in parked or [merge.run]:
        again = f", and parked. `wavedeck queue {name}` starts it afresh" if parked or is_task else ""
        cx.emit(events.Note(name, f"{name} is reverted by {commit[:7]}{again}"))
        block_dependants(cx, name)


def on_merged(cx: Context, run: Run, candidate: Candidate, commit: str, onto: str) -> None:
    cx.cancel(run.published.job if run.published else None)
    run.shipped_head, run.merge_commit, run.delivered, run.published = candidate.head, commit, [], None
    run.loop_start, run.merged_onto = candidate.head, onto
    what = f" {', '.join(candidate.closes)}" if run.kind == "workflow" and candidate.closes else ""
    text = f"Merged{what} into {cx.settings.base} as {commit[:7]}"
    if only_ticks := prompts.has_only_ticks(cx, run):
        text += ", with no change but its ticks"
    cx.emit(events.Merged(run.id, text, commit=commit, pr=run.pr, only_ticks=only_ticks))
    milestones.end_milestone(cx, run, milestones.MERGING, "merged")
    if run.work and prompts.is_edited(cx, run):
        cx.emit(events.Note(run.id, f"{run.work.id} was edited as it landed. No agent saw the new text"))
    written = () if candidate.stage == "contained" else candidate.closed
    if run.undo:
        _note_undone(cx, run.undo, commit, written)
    else:
        _record(cx, Merge(run.id, commit, candidate.head, run.files, candidate.closes, onto))
        for ticket in candidate.closes:
            cx.state.closed[ticket] = False
            if ticket not in written:
                set_ticket_status(cx, ticket, "done")
    cx.compare_board = True
    if cx.world.follows_upstream and cx.settings.ship.via == "merge":
        cx.start(None, Sync())
    if run.stage != "ready":  # A person merged its pull request while the agent was at work.
        transitions.set_stage(cx, run, "closing")
        return
    transitions.finish_step(cx, run, {"outcome": "merged", "feedback": ""})
    if run.stage not in ("halted", "closing") and cx.node(run).kind != "terminal":
        run.updates.append(Update(run.checkout))
        run.files = ()


def clean_up(cx: Context, run: Run) -> None:
    if run.job:
        return
    for session in run.sessions.values():
        cx.cancel(session.idle_check)
        cx.cancel(session.job)
    cx.cancel(run.published.job if run.published else None)
    launches = tuple(session.to_dismiss for session in run.sessions.values() if session.to_dismiss)
    run.sessions, run.turn, run.published = {}, None, None
    milestones.end_milestones(cx, run, "ended")
    transitions.drop_notes(cx, run)
    if unsent := "\n\n".join(comment.told(run.commit) for comment in run.comments.values()):
        cx.emit(events.Note(run.id, "Its work ended before these comments were sent", unsent))
    run.job = cx.start(run.id, Clean(run.checkout, run.shipped_head, launches))


def on_cleaned(cx: Context, run: Run, result: Result) -> None:
    run.kept = result.reason if isinstance(result, Obstacle | Failed) else ""
    if run.kept:
        folder = "" if run.host else f"{run.checkout.folder} and "
        cx.emit(events.Note(run.id, f"Kept {folder}its branch: {run.kept}"))
    elif run.given_up and not run.merge_commit:
        cx.emit(events.Note(run.id, "It had no work to keep, so its folder and branch were removed"))
    if run.failure:
        cx.emit(events.RunFailed(run.id, run.failure))
    elif not run.merge_commit:
        cx.emit(events.NotShipped(run.id, "Ended without shipping"))
    run.ended, run.passed, run.working_outputs, run.outputs = cx.now, [], {}, {}
    if run.work and run.kind != "task":  # A task's text is nowhere else.
        run.work = replace(run.work, text="")
    cx.state.past[run.id] = cx.state.runs.pop(run.id)
    cx.compare_board = True
