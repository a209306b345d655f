"""How the board in the checkout differs from the one that the base's commit has."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from ...board.ticket import Board
from ...engine.state import Merge
from ...errors import Refusal
from ...system.git.command import Git
from ...trackers.common.assembly import warning
from ...trackers.common.file_tracker import FileTracker
from ..project.base_tracker import BaseTracker
from ..project.config import Config


def missing_from(config: Config, board: Board, commit: str) -> frozenset[str]:
    """The tickets of a board in git that a commit does not have."""
    repo, tracker = Git(config.project.root), config.tracker
    tracker = tracker.reader if isinstance(tracker, BaseTracker) else tracker
    # The top folders, since the board may lie in a submodule.
    tops = {f":(literal){path.partition('/')[0]}" for path in config.board_paths}
    held = set(repo.run("ls-tree", "-r", "-z", "--name-only", commit, "--", *tops).fields)
    if isinstance(tracker, FileTracker) and tracker.shared_file in held:
        return frozenset(board.tickets.keys() - tracker.ids_in(repo.read(commit, tracker.shared_file) or b""))
    strangers = {t.id: PurePosixPath(t.source) for t in board.tickets.values() if t.source not in held}
    return frozenset(name for name, path in strangers.items() if held.isdisjoint(map(str, path.parents)))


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
