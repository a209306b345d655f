"""Several trackers of one repository, as one board. The first takes new tickets, and keeps all its ids."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import digits

from ..board.plan import open_epics
from ..board.ticket import Board, Problem, Status, Ticket
from ..errors import Refusal
from .common.assembly import warning, with_links_spelled, with_names_spelled
from .common.protocol import Files, KeptIds, NewTicket, ReadFile, Tracker

REMOTE = "github"
ISSUE_NUMBER = re.compile(r"(?:gh-)?[0-9]+")


class CombinedTracker(Tracker):
    def __init__(self, trackers: Mapping[str, Tracker]) -> None:
        """Each comes with the word that goes before those of its ids that an earlier one has taken."""
        self._trackers, self._first = trackers, next(iter(trackers.values()))
        self.kind, self.most_children = self._first.kind, self._first.most_children
        self._last_good: dict[str, Board] = {}
        self._owners: dict[str, tuple[Tracker, Ticket | None]] = {}  # With the ticket, if it was renamed.

    @property
    def members(self) -> Sequence[Tracker]:
        return list(self._trackers.values())

    @property
    def paths(self) -> Sequence[Path]:
        return [path for tracker in self.members for path in tracker.paths]

    @property
    def exports(self) -> Sequence[str]:
        return [path for tracker in self.members for path in tracker.exports]

    @property
    def read_only(self) -> str | None:
        return self._first.read_only

    @property
    def cannot_create(self) -> str | None:
        return self._first.cannot_create

    def keep_ids(self, kept: KeptIds) -> None:
        for tracker in self.members:
            tracker.keep_ids(kept)

    def read(self, wanted: Collection[str] = ()) -> Board:
        """A board that cannot be read hides no other, unless it may hold what is wanted."""
        tickets: dict[str, Ticket] = {}
        problems: list[Problem] = []
        faults = []
        for word, tracker in self._trackers.items():
            if word == REMOTE:
                continue
            try:
                self._last_good[word] = tracker.read(wanted)
            except Refusal as fault:
                faults.append(fault)
                problems.append(warning(str(fault)))
            self._add(word, self._last_good.get(word, Board()), tickets, problems)
        local = Board(dict(tickets))
        unknown = [name for name in wanted if not local.named(name)]
        if faults and (unknown or not tickets):
            raise faults[0]
        if REMOTE in self._trackers and (unknown or not wanted):
            remote = self._read_remote(unknown, local)
            self._owners |= dict.fromkeys(remote.tickets, (self._trackers[REMOTE], None))
            tickets |= remote.tickets
            problems += _within_board(remote)
        return Board(tickets, tuple(problems))

    def _read_remote(self, wanted: list[str], local: Board) -> Board:
        try:
            board = self._trackers[REMOTE].read(wanted)
        except Refusal as fault:
            if wanted:
                raise Refusal(f"{fault}{open_epics(local)}") from None
            return Board({}, (warning(f"GitHub's issues cannot be read: {fault}"),))
        hint = open_epics(local)  # The name may be a slip for one of these.
        hinted = (replace(p, message=p.message + hint) if p.ticket in wanted else p for p in board.problems)
        return Board(board.tickets, tuple(hinted))

    def _add(self, word: str, board: Board, tickets: dict[str, Ticket], problems: list[Problem]) -> None:
        taken = {name.casefold() for t in tickets.values() for name in (t.id, *t.aliases)}
        taken |= {problem.ticket.casefold() for problem in problems if problem.ticket}

        def is_taken(name: str) -> bool:
            folded = name.casefold()
            return folded in taken or (REMOTE in self._trackers and bool(ISSUE_NUMBER.fullmatch(folded)))

        def spelled(name: str) -> str:
            return spelled(f"{word}-{name}") if is_taken(name) else name

        for own in board.tickets.values():
            ticket = own
            if any(map(is_taken, (own.id, *own.aliases, *own.epics, *own.blocked_by, *own.conflicts_with))):
                aliases = tuple(name for name in own.aliases if not is_taken(name))
                ticket = replace(with_links_spelled(own, spelled), id=spelled(own.id), aliases=aliases)
            if ticket.id != own.id and own.is_open and own.id in board.children:
                where = own.source or f"the {word} board"
                problems.append(
                    warning(f"Another board has the id {own.id}, so that of {where} is {ticket.id}.")
                )
            tickets[ticket.id] = ticket
            self._owners[ticket.id] = self._trackers[word], None if ticket is own else own
        problems += (with_names_spelled(problem, spelled) for problem in _within_board(board))

    def _own(self, ticket: Ticket) -> tuple[Tracker, Ticket]:
        tracker, original = self._owners.get(ticket.id, (self._first, None))
        return tracker, replace(original, source=ticket.source) if original else ticket

    def owner(self, ticket: Ticket) -> Tracker:
        return self._own(ticket)[0]

    def text(self, ticket: Ticket) -> str:
        tracker, own = self._own(ticket)
        return tracker.text(own)

    def is_held(self, ticket: Ticket, read: ReadFile) -> bool:
        tracker, own = self._own(ticket)
        return tracker.is_held(own, read)

    def missing(self, tickets: Iterable[Ticket], read: ReadFile) -> set[str]:
        found = [(ticket.id, *self._own(ticket)) for ticket in tickets]
        absent = {t: t.missing([own for _, owner, own in found if owner is t], read) for t in self.members}
        return {name for name, owner, own in found if own.id in absent[owner]}

    def records_of(self, ticket: Ticket) -> Collection[str]:
        tracker, own = self._own(ticket)
        return (*tracker.records_of(own), *self.exports)

    def renamed_to(self, ticket: Ticket, paths: Iterable[str], read: ReadFile) -> str | None:
        tracker, own = self._own(ticket)
        return tracker.renamed_to(own, paths, read)

    def is_own_change(self, ticket: Ticket, path: str, before: ReadFile, after: ReadFile) -> bool:
        tracker, own = self._own(ticket)
        tracker = next((member for member in self.members if path in member.exports), tracker)
        return tracker.is_own_change(own, path, before, after)

    def merge(self, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        return next(filter(None, (tracker.merge(path, base, ours, theirs) for tracker in self.members)), None)

    def rewrite(self, ticket: Ticket, status: Status, read: ReadFile) -> Files:
        tracker, own = self._own(ticket)
        return tracker.rewrite(own, status, read)

    def set_status(self, ticket: Ticket, status: Status) -> list[str]:
        tracker, own = self._own(ticket)
        return tracker.set_status(own, status)

    def create(self, new: NewTicket) -> tuple[str, list[str]]:
        """A later board keeps its ids. Only those in the first one's own series could be chosen."""
        first, *later = (self._last_good.get(word, Board()).tickets for word in self._trackers)
        series = {name.rstrip(digits) for name in (*first, "T-")}
        rivals = {name: t for board in later for name, t in board.items() if name.rstrip(digits) in series}
        return self._first.create_beside(new, Board(rivals))


def _within_board(board: Board) -> Iterator[Problem]:
    """What may belong to any epic is an error only for those of its own board."""
    for problem in board.problems:
        if problem.epic_known:
            yield problem
        else:
            yield from (replace(problem, epic=epic, epic_known=True) for epic in (None, *board.children))
