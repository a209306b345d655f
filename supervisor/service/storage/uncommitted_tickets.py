"""How the board in the checkout differs from the one that the base's commit has."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import PurePosixPath

from ...board.ticket import Board
from ...engine.state import Merge
from ...errors import Refusal
from ...system.git.command import Git
from ...trackers.common.assembly import warning
from ..project.config import Config


def kept_outside_git(config: Config, board: Board) -> tuple[bool, frozenset[str]]:
    """Whether any of the board is files that git does not ignore; and if so, the tickets that are not."""
    ignored, root = config.ignored_board_paths(), config.project.root
    if ignored.issuperset(config.board_paths):
        return False, frozenset()
    tracker, places = config.tracker, {root / path for path in ignored}
    apart = [member for member in tracker.members if places.issuperset(member.paths)]
    if not (apart or ignored):
        return True, frozenset()
    tickets = board.tickets.values()
    return True, frozenset(t.id for t in tickets if t.source in ignored or tracker.owner(t) in apart)


def missing_from(config: Config, board: Board, commit: str) -> frozenset[str]:
    """The tickets of a board in git that a commit does not have."""
    repo = Git(config.project.root)
    # The top folders, since the board may lie in a submodule.
    tops = {f":(literal){path.partition('/')[0]}" for path in config.board_paths}
    held = set(repo.run("ls-tree", "-r", "-z", "--name-only", commit, "--", *tops).fields)
    filed = [ticket for ticket in board.tickets.values() if ticket.source in held]
    others = (ticket for ticket in board.tickets.values() if ticket.source and ticket.source not in held)
    strangers = {ticket.id: PurePosixPath(ticket.source) for ticket in others}
    absent = (name for name, path in strangers.items() if held.isdisjoint(map(str, path.parents)))
    return frozenset(absent) | config.tracker.missing(filed, lru_cache(1)(partial(repo.read, commit)))


def without_pending_reverts(
    config: Config, board: Board, commit: str, merged: Iterable[Merge], reverted: Collection[str]
) -> Board:
    """A ticket stays done while the checkout takes back both its work and its status without a commit."""
    reopened = [
        (ticket, files)
        for merge in merged
        for name in merge.closes
        if (ticket := board.tickets.get(name)) and ticket.is_open and merge.commit not in reverted
        if (files := set(merge.files) - {ticket.source})
    ]
    repo = Git(config.project.root)
    dirty = repo.uncommitted().keys() if reopened else set[str]()
    for ticket, files in reopened:
        if ticket.source in dirty and files <= dirty and _is_done_in(config, ticket.id, board, commit):
            said = (
                f"{ticket.id} still counts as done, since what reopens it and changes its files is not "
                "committed. Commit that, or undo it."
            )
            tickets = {**board.tickets, ticket.id: replace(ticket, status="done")}
            board = Board(tickets, (*board.problems, warning(said)))
    return board


def _is_done_in(config: Config, name: str, board: Board, commit: str) -> bool:
    ticket, read = board.tickets[name], partial(Git(config.project.root).read, commit)
    try:
        return config.tracker.is_held(ticket, read) and not config.tracker.rewrite(ticket, "done", read)
    except Refusal:
        return False
