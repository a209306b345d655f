"""Writes to the tracker, and commits ticket files alone."""

from collections.abc import Iterable

from ...board.draft import Draft
from ...board.ticket import Status, Ticket
from ...engine.jobs import Clear, Landing, Obstacle, WriteStatus
from ...errors import Refusal
from ...system.git import commits
from ...system.git.command import PATHS_ON_STDIN, WRITING, literally
from ...trackers.common.protocol import NewTicket
from .job_context import JobContext
from .land import advance_base, tree_with_status


def write_status(cx: JobContext, job: WriteStatus) -> Clear | Obstacle:
    """An obstacle says that the status is written, but that the operator has to commit it."""
    snapshot, ticket = cx.snapshot, cx.ticket(job.ticket)
    if snapshot.world.in_git and snapshot.world.settings.ship.via == "merge":
        with WRITING:
            if _commit_status(cx, ticket, job.status):
                return Clear()
    with cx.turn_at_tracker:
        changed = snapshot.config.tracker.set_status(ticket, job.status)
    if not changed:
        return Clear()
    if not snapshot.config.tracker.paths and snapshot.world.settings.ship.via == "merge":
        commit_files(cx, changed, f"Set {ticket.id} to {job.status}")  # As a script tracker asks.
    elif snapshot.world.in_git:
        return Obstacle(
            f"Set {ticket.id} to {job.status} in {', '.join(changed)}, which is left for you to commit"
        )
    return Clear()


def _commit_status(cx: JobContext, ticket: Ticket, status: Status) -> bool:
    """Commits on the base, wherever that is checked out, unless the operator's own edits are in the way."""
    tip = cx.see_base()
    before = cx.repo("rev-parse", f"{tip}^{{tree}}")
    tree, held = tree_with_status(cx, before, [ticket], status)
    if tree == before:
        return bool(held) and (ticket.status == status or not cx.repo.uncommitted(*cx.snapshot.board_paths))
    if unsafe := cx.snapshot.base.unsafe():
        raise Refusal(unsafe)
    moved = advance_base(cx, tip, commits.commit_tree(cx.repo, tree, [tip], f"Set {ticket.id} to {status}"))
    return (
        _commit_status(cx, ticket, status) if moved == Landing("base-moved") else isinstance(moved, Landing)
    )


def commit_files(cx: JobContext, paths: Iterable[str], message: str) -> None:
    """Commits just these files of the main checkout. Whatever else is staged stays staged."""
    base, named = cx.snapshot.base, list(paths)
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
        cx.see_base()


def create_epic(cx: JobContext, draft: Draft) -> str:
    tracker = cx.snapshot.config.tracker
    with cx.turn_at_tracker:
        name, paths = tracker.create(NewTicket(draft.epic.title, "epic", draft.epic.body))
        ids: dict[str, str] = {}
        for ticket in draft.tickets:
            blockers = tuple(ids[key] for key in ticket.blocked_by)
            new = NewTicket(ticket.title, ticket.type, ticket.body, name, blockers)
            ids[ticket.key], changed = tracker.create(new)
            paths = [*paths, *changed]
    if cx.snapshot.base.is_current and cx.snapshot.world.settings.ship.via == "merge":
        commit_files(cx, paths, f"Add {name} and its tickets")
    return name
