"""A ticket, in the one form that every tracker is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..codes import Status as Status

CLOSED: frozenset[Status] = frozenset({"done", "archived"})


@dataclass(frozen=True, slots=True)
class Ticket:
    id: str
    title: str = ""
    status: Status = "todo"
    type: str = ""
    # `epic`, `blocked_by` and `conflicts_with` are spelled as the tickets that they name spell their ids.
    epic: str | None = None
    blocked_by: tuple[str, ...] = ()
    conflicts_with: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    attention_required: str | None = None
    agent: str | None = None
    template: str | None = None
    body: str = ""
    source: str = ""  # The file, relative to the repository's root, or the URL.
    aliases: tuple[str, ...] = ()  # Other names that people call it by, such as an issue's number.
    other_epics: tuple[str, ...] = ()  # Some trackers let several epics share a ticket.

    @property
    def epics(self) -> tuple[str, ...]:
        return self.other_epics if self.epic is None else (self.epic, *self.other_epics)

    @property
    def is_open(self) -> bool:
        return self.status not in CLOSED


@dataclass(frozen=True, slots=True)
class Problem:
    """Something on the board that could not be read. It is an error for the epics that it may belong to."""

    message: str
    ticket: str | None = None
    epic: str | None = None
    epic_known: bool = False


@dataclass(frozen=True)
class Board:
    tickets: Mapping[str, Ticket] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()

    @cached_property
    def children(self) -> Mapping[str, list[Ticket]]:
        """Each epic's tickets. An epic is a ticket that others name as theirs."""
        children: dict[str, list[Ticket]] = {}
        for ticket in self.tickets.values():
            for epic in ticket.epics:
                children.setdefault(epic, []).append(ticket)
        return children

    @cached_property
    def _by_alias(self) -> Mapping[str, Ticket]:
        tickets = self.tickets.values()
        return {alias.casefold(): t for t in tickets for alias in (*t.aliases, t.source, t.id) if alias}

    def find(self, name: str) -> Ticket | None:
        """The ticket that a person or an agent means by an id, in any case, or by a URL."""
        return self.tickets.get(name) or self._by_alias.get(name.strip().casefold())
