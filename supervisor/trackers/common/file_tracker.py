"""What the trackers that are files have in common."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from ...board.ticket import Board, Status, Ticket
from ...errors import Refusal
from ...system.files import write_atomically
from . import limits
from .board_files import errors_at, read_bytes
from .protocol import Files, NewTicket, ReadFile, Tracker
from .values import line


class FileTracker(Tracker):
    """A subclass says which bytes a change makes. This class puts them on the disk."""

    shared_file: str | None = None  # If the whole board is one file.

    def __init__(self, root: Path, location: Path) -> None:
        self.root = root.resolve()
        self.location = (root / location).resolve()
        self._inside = os.path.join(self.root, "")

    @property
    def paths(self) -> Sequence[Path]:
        return [self.location] if self.location.is_relative_to(self.root) else []

    @abstractmethod
    def _with_status(self, ticket: Ticket, status: Status, content: bytes, read: ReadFile) -> Files:
        """The files that change with the status, given the content of the ticket's own."""

    @abstractmethod
    def _new_ticket_files(self, new: NewTicket, board: Board) -> tuple[str, Files]:
        """The new ticket's id, and the files that add it to the board."""

    def _locked(self) -> AbstractContextManager[None]:
        """Keeps the tracker's own program from writing meanwhile."""
        return nullcontext()

    def is_held(self, ticket: Ticket, read: ReadFile) -> bool:
        content = read(ticket.source) if ticket.source and not os.path.isabs(ticket.source) else None
        return content is not None and (not self.shared_file or ticket.id in self.ids_in(content))

    def missing(self, tickets: Iterable[Ticket], read: ReadFile) -> set[str]:
        names = {ticket.id for ticket in tickets}
        return names - self.ids_in(read(self.shared_file) or b"") if self.shared_file and names else set()

    def rewrite(self, ticket: Ticket, status: Status, read: ReadFile) -> Files:
        return {} if os.path.isabs(ticket.source) else self._changes(ticket, status, read)

    def set_status(self, ticket: Ticket, status: Status) -> list[str]:
        with self._locked():
            if ticket.source and not (self.root / ticket.source).exists():
                ticket = _find_ticket(self.read(), ticket.id)  # Its file may have moved.
            return self._write(self._changes(ticket, status, self._read_file))

    def ids_in(self, content: bytes) -> set[str]:
        """The tickets that some version of the `shared_file` holds."""
        return set()

    def create(self, new: NewTicket) -> tuple[str, list[str]]:
        return self.create_beside(new, Board())

    def create_beside(self, new: NewTicket, beside: Board) -> tuple[str, list[str]]:
        if len(new.body.encode()) + len(new.title.encode()) > limits.TICKET_BYTES * 0.9:
            raise Refusal("The new ticket is too long for a ticket's limit of 1 MB. Shorten it.")
        with self._locked():
            board = self.read()
            board = Board({**beside.tickets, **board.tickets}, (*beside.problems, *board.problems))
            epic = _find_ticket(board, new.epic).id if new.epic else None
            blockers = tuple(_find_ticket(board, name).id for name in new.blocked_by)
            title = line({"title": new.title}, "title")
            checked = NewTicket(title, new.type, new.body.strip(), epic, blockers)
            name, files = self._new_ticket_files(checked, board)
            return name, self._write(files)

    def _changes(self, ticket: Ticket, status: Status, read: ReadFile) -> Files:
        content = read(ticket.source) if ticket.source else None
        with errors_at(ticket.source):
            return {} if content is None else self._with_status(ticket, status, content, read)

    def _source(self, path: str | Path) -> str:
        """Relative to the repository's root, unless it lies outside."""
        return str(path).removeprefix(self._inside)

    def _read_file(self, source: str) -> bytes | None:
        with errors_at(source):
            path = self.root / source
            return read_bytes(path, limits.BOARD_BYTES) if path.exists() else None

    def _write(self, files: Files) -> list[str]:
        for source, content in files.items():
            with errors_at(source):
                path = (self.root / source).resolve()  # A ticket file may be a link, and stays one.
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, content, durable=True)
        return [source for source in files if not os.path.isabs(source)]


def _find_ticket(board: Board, name: str) -> Ticket:
    if ticket := board.find(name):
        return ticket
    raise Refusal(f"There is no ticket {name} on the board. Check the id.")
