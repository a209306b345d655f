"""A ticket, in the one form that every tracker is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..codes import NO_EPIC as NO_EPIC
from ..codes import Status as Status
from .priorities import MEDIUM, priority_name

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
    sign_off: str | None = None  # If it is no work but a person's word: the command that gives it.
    body: str = ""
    notes: str = ""  # Where agents write straight to the board. A change to them asks for nothing new.
    source: str = ""  # The file, relative to the repository's root, or the URL.
    unlisted: bool = False  # No work of this board's, such as a blocker in another project.
    aliases: tuple[str, ...] = ()  # Other names that people call it by, such as an issue's number.
    other_epics: tuple[str, ...] = ()  # Some trackers let several epics share a ticket.
    priority: int | None = None  # A rank. With none, it has its epic's.
    model: str | None = None
    outsider: str = ""  # Its author, if that is someone who may not write to the repository.
    attachments: tuple[str, ...] = ()  # The documents that an epic points its agents to.
    in_list: bool = False  # It is a task list, or a part of one.

    @property
    def epics(self) -> tuple[str, ...]:
        return self.other_epics if self.epic is None else (self.epic, *self.other_epics)

    @property
    def whole_text(self) -> str:
        return "\n\n".join(filter(None, (self.body, self.notes)))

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
    warns_others: bool = True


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
    def loose(self) -> Mapping[str, Ticket]:
        """The open tickets that have no epic, and are none."""
        return {
            name: ticket
            for name, ticket in self.tickets.items()
            if ticket.is_open and not (ticket.epics or ticket.unlisted)
            if name not in self.children and ticket.type.lower() != "epic"
        }

    @cached_property
    def sign_offs(self) -> Mapping[str, Ticket]:
        return {name: ticket for name, ticket in self.tickets.items() if ticket.sign_off and ticket.is_open}

    @cached_property
    def dependants(self) -> Mapping[str, list[str]]:
        """The tickets that each one blocks."""
        dependants: dict[str, list[str]] = {}
        for name, ticket in self.tickets.items():
            for blocker in ticket.blocked_by:
                dependants.setdefault(blocker, []).append(name)
        return dependants

    @cached_property
    def may_overlap(self) -> frozenset[str]:
        """The tickets that have a scope, or are on either side of a conflict."""
        particular = (ticket for ticket in self.tickets.values() if ticket.scope or ticket.conflicts_with)
        return frozenset(name for ticket in particular for name in (ticket.id, *ticket.conflicts_with))

    def means_loose(self, name: str) -> bool:
        """A ticket that has that very id keeps it."""
        return name == NO_EPIC and name not in self.tickets

    @cached_property
    def ranks(self) -> Mapping[str, int]:
        """Of the open tickets, unless all are medium. A blocker has at least that of what it holds up."""
        tickets = self.tickets
        if all(ticket.priority in (None, MEDIUM) for ticket in tickets.values()):
            return {}
        own = {name: self._own_rank(ticket) for name, ticket in tickets.items() if ticket.is_open}
        raised: dict[str, int] = {}
        for name in sorted(own, key=own.__getitem__):  # So a blocker is met first from the most urgent.
            waits = [] if tickets[name].status == "backlog" else self.awaited_by(tickets[name])
            for blocker in waits:
                if blocker in own and blocker not in raised:
                    raised[blocker] = min(own[blocker], own[name])
                    waits += self.awaited_by(tickets[blocker])
                    waits += (child.id for child in self.children.get(blocker, ()))
        return own | raised

    def _own_rank(self, ticket: Ticket) -> int:
        while ticket.priority is None and ticket.epic and ticket.epic in self.tickets:
            ticket = self.tickets[ticket.epic]
        return MEDIUM if ticket.priority is None else ticket.priority

    def awaited_by(self, ticket: Ticket) -> list[str]:
        """Its blockers, and those of the inner epic that it is in."""
        epic = self.tickets.get(ticket.epic or "")
        return [*ticket.blocked_by, *(epic.blocked_by if epic and epic.epic else ())]

    def rank(self, name: str) -> int:
        return self.ranks.get(name, MEDIUM)

    def priority(self, name: str) -> str:
        return priority_name(self.rank(name))

    @cached_property
    def _by_alias(self) -> Mapping[str, list[Ticket]]:
        tickets = self.tickets.values()
        called: dict[str, list[Ticket]] = {}
        for ticket in tickets:
            for alias in set(map(str.casefold, ticket.aliases)):
                called.setdefault(alias, []).append(ticket)
        files = {ticket.source.casefold(): [ticket] for ticket in tickets if ticket.source}
        return files | called | {ticket.id.casefold(): [ticket] for ticket in tickets}

    def named(self, name: str) -> list[Ticket]:
        """All that a name may mean."""
        found = self.tickets.get(name)
        return [found] if found else self._by_alias.get(name.strip().casefold(), [])

    def find(self, name: str) -> Ticket | None:
        """The ticket that a person or an agent means by an id, in any case, or by a URL."""
        return found[0] if len(found := self.named(name)) == 1 else None
