"""What the operator changes outside wavedeck: a ticket that is under way, or a merge, by reverting it."""

from dataclasses import replace

from .. import events, prompts
from ..agent import sessions
from ..context import Context
from ..jobs import Prepare
from ..run import finish, transitions
from ..state import Merge, Run


def follow_edit(cx: Context, run: Run) -> None:
    ticket = cx.board.tickets.get(run.work.id) if run.work else None
    if not (run.work and ticket and ticket.is_open) or cx.is_closed(ticket.id):
        return
    if cx.is_past_recall(run) or isinstance(cx.job(run.job), Prepare):
        return  # It is looked at again when the job ends. Preparing may have read the older text.
    before, run.ticket_digest = run.ticket_digest, prompts.digest_of(ticket)
    if before in ("", run.ticket_digest):
        return
    run.work = replace(run.work, title=ticket.title, text=ticket.body)
    run.title = ticket.title if run.kind == "ticket" else run.title
    run.prepared, run.reviewed, run.allowed = False, "", None  # Preparing reads the tracker's whole text.
    cx.changed = True
    if ticket.outsider:
        reason = f"{ticket.source} was edited, and is by {ticket.outsider}, who has no write access"
        transitions.block(cx, run, "outsider-edited", f"{reason}. Read it, and retry to pass it on")
    if unheard := run.edit_note in run.notes:
        sessions.withdraw_note(cx, run, run.edit_note or 0)
    else:
        cx.emit(events.Note(run.id, f"{ticket.id} was edited, and its agents are given the new text"))
    if run.working_node:
        note = f"The ticket has been edited. Bring the work in line with it:\n\n{run.work}"
        run.edit_note = cx.add_note(run, note)
        _tell_author(cx, run, run.edit_note)
        if not unheard:
            transitions.count_edit(cx, run)


def _tell_author(cx: Context, run: Run, note: int) -> None:
    turn = run.turn if run.stage == "turn" else None
    author = run.sessions.get(turn.role) if turn and turn.role != "reviewer" else None
    if author and author.alive and author.interactive and not run.blocked:
        sessions.queue_note(cx, run, author, note)
        return
    # Whatever else it is doing ends first. No run ships with a note unheard.
    judged = run.stage in ("checking", "deciding", "ready") or (turn and turn.role == "reviewer")
    if judged and not run.blocked:
        transitions.send_back(cx, run, "")


def park_reverted(cx: Context) -> None:
    """A revert reopens the ticket's file too, which would otherwise run it again at once."""
    shared = cx.shared
    for commit, name in list(shared.reverts.items()):
        _follow_revert(cx, commit, cx.state.runs.get(name))
    if cx.world.base_exists:  # A merge that was brought back may be reverted again.
        for commit in [commit for commit in shared.reverted if commit not in cx.world.reverted]:
            if commit not in shared.reverts:  # The reading may be older than the revert.
                _unpark(cx, commit)
    for commit in sorted(cx.world.reverted.difference(shared.reverted, shared.reverts)):
        merge = cx.state.merges.get(commit)
        # Its own run ends first.
        if merge and not (merge.run in merge.closes and merge.run in cx.state.runs):
            _park(cx, merge)
    for name in list(shared.parking):
        if (ticket := cx.board.tickets.get(name)) and ticket.status in ("backlog", "archived"):
            shared.parking.remove(name)


def _follow_revert(cx: Context, commit: str, run: Run | None) -> None:
    """The base may be read without a merge before the engine hears that its own revert has landed."""
    is_gone = commit in cx.world.reverted or commit not in cx.state.merges
    if run is None or run.stage == "closing" or run.merge_commit:
        if is_gone or commit in cx.world.reverts_read or commit not in cx.shared.reverted:
            del cx.shared.reverts[commit]
    elif is_gone and not (cx.is_past_recall(run) or (run.published and not run.blocked)):
        cx.emit(events.Note(run.id, f"Ending it: {commit[:7]} was reverted or done afresh meanwhile"))
        run.shipped_head = run.commit if run.agentless else None  # Nobody has worked on it, so it may go.
        transitions.set_stage(cx, run, "closing")
        del cx.shared.reverts[commit]


def _unpark(cx: Context, commit: str) -> None:
    """The work is back, so our own `backlog` no longer holds."""
    merge = cx.state.merges.get(commit)
    for name in filter(cx.is_parked, merge.closes if merge else ()):
        if name in cx.shared.parking:
            cx.shared.parking.remove(name)
        cx.state.closed[name] = False  # The board may show it as open until the status is written.
        finish.set_ticket_status(cx, name, "done")
        cx.emit(events.Note(name, f"The merge {commit[:7]} is back on {cx.settings.base}, so {name} is done"))
    cx.shared.reverted.remove(commit)


def _park(cx: Context, merge: Merge) -> None:
    cx.shared.reverted.append(merge.commit)
    what = f"The merge {merge.commit[:7]} was taken off {cx.settings.base}"
    if not merge.closes:
        cx.emit(events.Note(merge.run, what))
    for name in merge.closes:
        if name not in cx.state.runs and finish.park_ticket(cx, name):
            transitions.raise_need(cx, name, "reverted", f"{what}, so {name} is parked")
            finish.block_dependants(cx, name)
