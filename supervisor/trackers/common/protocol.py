"""What wavedeck asks of a tracker. Calls block, and a failure is a `Refusal`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ...board.ticket import Board, Status, Ticket

ReadFile = Callable[[str], bytes | None]
Files = dict[str, bytes]  # By their paths from the repository's root.
KeptIds = Mapping[str, tuple[str, str]]  # By a list's file: its id, and what those of its tickets begin with.


@dataclass(frozen=True)
class NewTicket:
    title: str
    type: str
    body: str
    epic: str | None = None
    blocked_by: tuple[str, ...] = ()
    # Given if a try to create it was cut short: the ids of the other tickets that were made with it.
    made_earlier: Collection[str] | None = None


class Tracker(Protocol):
    """The defaults suit a board that no commit holds."""

    kind: str
    most_children: int | None = None  # That one epic may have.

    @property
    def paths(self) -> Sequence[Path]:
        """The files and folders that are the board and may be committed. Empty if it lives elsewhere."""
        return ()

    @property
    def exports(self) -> Sequence[str]:
        """Files in git that are copies of a board kept elsewhere, from the repository's root."""
        return ()

    @property
    def read_only(self) -> str | None:
        """Why statuses cannot be written and what to install, or None if they can."""
        return None

    @property
    def cannot_create(self) -> str | None:
        """Why it takes no new tickets, or None if it does."""
        return self.read_only

    @property
    def members(self) -> Sequence["Tracker"]:
        """The trackers that it is made of."""
        return (self,)

    def owner(self, ticket: Ticket) -> "Tracker":
        """That of its `members` which has the ticket."""
        return self

    def keep_ids(self, kept: KeptIds) -> None:
        """For a tracker that makes up its ids, and might make up others at its next reading."""
        return

    def read(self, wanted: Collection[str] = ()) -> Board:
        """The wanted tickets, their descendants and their blockers; the whole board if that is cheap."""

    def text(self, ticket: Ticket) -> str:
        """All that an agent needs to do the ticket, acceptance criteria included."""
        return ticket.body

    def is_held(self, ticket: Ticket, read: ReadFile) -> bool:
        """Whether a commit has the ticket, given a way to read its files."""
        return False

    def missing(self, tickets: Iterable[Ticket], read: ReadFile) -> set[str]:
        """Of tickets whose files a commit has, those that are not in them. Only shared files can lack one."""
        return set()

    def records_of(self, ticket: Ticket) -> Collection[str]:
        """The files that hold the ticket and its notes. A branch that changes only these has done no work."""
        return (ticket.source, *self.exports)

    def renamed_to(self, ticket: Ticket, paths: Iterable[str], read: ReadFile) -> str | None:
        """Which of these is the ticket's file in a commit that has given it another name."""
        return None

    def is_own_change(self, ticket: Ticket, path: str, before: ReadFile, after: ReadFile) -> bool:
        """Whether a branch's change to a file of the board is only this ticket's. Others need a person."""
        return False

    def merge(self, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        """Joins two changes to a file of the board that conflict for git. None if they conflict here too."""
        return None

    def rewrite(self, ticket: Ticket, status: Status, read: ReadFile) -> Files:
        """Those of a commit's files that would change with the status, given a way to read them."""
        return {}

    def set_status(self, ticket: Ticket, status: Status) -> list[str]:
        """Writes the status, and returns the repository paths that changed. Repeating it changes nothing."""

    def create(self, new: NewTicket) -> tuple[str, list[str]]:
        """Returns the new ticket's id and the repository paths that changed."""

    def create_beside(self, new: NewTicket, beside: Board) -> tuple[str, list[str]]:
        """`create`, with an id that another board, or another branch's, does not have either."""
        return self.create(new)
