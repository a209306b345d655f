"""Writes to the tracker, and commits ticket files alone."""

from collections.abc import Iterable
from typing import Any

from ...board.ticket import Status, Ticket
from ...engine.jobs import Clear, Landing, Obstacle, WriteStatus
from ...errors import Refusal
from ...system.git import commits
from ...system.git.command import PATHS_ON_STDIN, WRITING, literally
from ...trackers.common.protocol import NewTicket
from .job_context import Workshop
from .land import advance_base, with_status


def write_status(shop: Workshop, job: WriteStatus) -> Clear | Obstacle:
    """An obstacle says that the status is written, but that the operator has to commit it."""
    around, ticket = shop.around, shop.ticket(job.ticket)
    if around.world.in_git and around.world.settings.ship.via == "merge":
        with WRITING:
            if _commit_status(shop, ticket, job.status):
                return Clear()
    with shop.turn_at_tracker:
        changed = around.workspace.tracker.set_status(ticket, job.status)
    if not changed:
        return Clear()
    if not around.workspace.tracker.paths and around.world.settings.ship.via == "merge":
        commit_files(shop, changed, f"Set {ticket.id} to {job.status}")  # As a script tracker asks.
    elif around.world.in_git:
        return Obstacle(
            f"Set {ticket.id} to {job.status} in {', '.join(changed)}, which is left for you to commit"
        )
    return Clear()


def _commit_status(shop: Workshop, ticket: Ticket, status: Status) -> bool:
    """Commits on the base, wherever that is checked out, unless the operator's own edits are in the way."""
    tip = shop.see_base()
    before = shop.repo("rev-parse", f"{tip}^{{tree}}")
    tree, held = with_status(shop, before, [ticket], status)
    if tree == before:
        return bool(held) and (ticket.status == status or not shop.repo.uncommitted(*shop.around.board_paths))
    if unsafe := shop.around.base.unsafe():
        raise Refusal(unsafe)
    moved = advance_base(
        shop, tip, commits.commit_tree(shop.repo, tree, [tip], f"Set {ticket.id} to {status}")
    )
    return (
        _commit_status(shop, ticket, status) if moved == Landing("base-moved") else isinstance(moved, Landing)
    )


def commit_files(shop: Workshop, paths: Iterable[str], message: str) -> None:
    """Commits just these files of the main checkout. Whatever else is staged stays staged."""
    base, named = shop.around.base, list(paths)
    with WRITING:
        changes = shop.repo.uncommitted()
        files = [
            name for name in changes if any(name == path or name.startswith(f"{path}/") for path in named)
        ]
        if not files:
            return
        if shop.repo.current_branch() != base.name:
            raise Refusal(
                f"{files[0]} must be committed on {base.name}, which is not checked out. Check it out."
            )
        if unsafe := base.unsafe():
            raise Refusal(unsafe)
        shop.repo.stage(files)
        shop.repo("commit", "--quiet", "--only", "-m", message, *PATHS_ON_STDIN, input=literally(files))
        shop.see_base()


def create_epic(shop: Workshop, epic: dict[str, Any], tickets: list[dict[str, Any]]) -> str:
    tracker = shop.around.workspace.tracker
    with shop.turn_at_tracker:
        name, paths = tracker.create(NewTicket(epic["title"], epic["type"], epic["body"]))
        ids: dict[str, str] = {}
        for ticket in tickets:
            blockers = tuple(ids[key] for key in ticket["blocked_by"])
            new = NewTicket(ticket["title"], ticket["type"], ticket["body"], name, blockers)
            ids[ticket["key"]], changed = tracker.create(new)
            paths = [*paths, *changed]
    if shop.around.base.is_current and shop.around.world.settings.ship.via == "merge":
        commit_files(shop, paths, f"Add {name} and its tickets")
    return name
