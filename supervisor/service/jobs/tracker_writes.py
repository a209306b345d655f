"""Writes to the tracker, and commits ticket files alone."""

from collections.abc import Iterable

from ...board.draft import Draft
from ...board.ticket import Ticket
from ...engine.job_base import BaseJob
from ...engine.jobs import Clear, Landing, Obstacle, WriteStatus
from ...errors import Refusal
from ...system.git import commits
from ...system.git.command import PATHS_ON_STDIN, WRITING, literally
from ...trackers.common.protocol import NewTicket
from .job_context import JobContext
from .land import advance_base, tree_with_status


def write_status(cx: JobContext, job: WriteStatus) -> Clear | Obstacle:
    """An obstacle says that the status is written, but that the operator has to commit it."""
    ticket = cx.tickets[job.ticket]
    if cx.tickets.in_git and job.settings.via == "merge":
        with WRITING:
            if _commit_status(cx, job, ticket):
                return Clear()
    with cx.tracker_lock:
        changed = cx.tickets.tracker.set_status(ticket, job.status)
    if not changed:
        return Clear()
    if not cx.tickets.tracker.paths and job.settings.via == "merge":
        commit_files(cx, job, changed, f"Set {ticket.id} to {job.status}")  # As a script tracker asks.
    elif cx.tickets.in_git:
        return Obstacle(
            f"Set {ticket.id} to {job.status} in {', '.join(changed)}, which is left for you to commit"
        )
    return Clear()


def _commit_status(cx: JobContext, job: WriteStatus, ticket: Ticket) -> bool:
    """Commits on the base, wherever that is checked out, unless the operator's own edits are in the way."""
    tip, status = cx.see_base(job), job.status
    before = cx.repo("rev-parse", f"{tip}^{{tree}}")
    tree, held = tree_with_status(cx, before, [ticket], status)
    if tree == before:
        return bool(held) and (ticket.status == status or not cx.repo.uncommitted(*cx.tickets.paths))
    if unsafe := cx.base(job).unsafe():
        raise Refusal(unsafe)
    moved = advance_base(
        cx, job, tip, commits.commit_tree(cx.repo, tree, [tip], f"Set {ticket.id} to {status}")
    )
    return _commit_status(cx, job, ticket) if moved == Landing("base-moved") else isinstance(moved, Landing)


def commit_files(cx: JobContext, job: BaseJob, paths: Iterable[str], message: str) -> None:
    """Commits just these files of the main checkout. Whatever else is staged stays staged."""
    base, named = cx.base(job), list(paths)
    with WRITING:
        changes = cx.repo.uncommitted()
        files = [
            name for name in changes if any(name == path or name.startswith(f"{path}/") for path in named)
        ]
        if not files:
            return
        if cx.repo.current_branch() != base.name:
            raise Refusal(
                f"{files[0]} must be committed on {base.name}, which is not checked out. Check it out."
            )
        if unsafe := base.unsafe():
            raise Refusal(unsafe)
        cx.repo.stage(files)
        cx.repo("commit", "--quiet", "--only", "-m", message, *PATHS_ON_STDIN, input=literally(files))
        cx.see_base(job)


def create_epic(cx: JobContext, job: BaseJob, draft: Draft) -> str:
    tracker = cx.tickets.tracker
    with cx.tracker_lock:
        name, paths = tracker.create(NewTicket(draft.epic.title, "epic", draft.epic.body))
        ids: dict[str, str] = {}
        for ticket in draft.tickets:
            blockers = tuple(ids[key] for key in ticket.blocked_by)
            new = NewTicket(ticket.title, ticket.type, ticket.body, name, blockers)
            ids[ticket.key], changed = tracker.create(new)
            paths = [*paths, *changed]
    if cx.repo.current_branch() == job.settings.base and job.settings.via == "merge":
        commit_files(cx, job, paths, f"Add {name} and its tickets")
    return name
