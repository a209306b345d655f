"""Joins the tickets that a tracker has read into one board: references resolved, faults recorded."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ...board.ticket import Board, Problem, Status, Ticket
from ...digraph import depths
from . import limits
from .statuses import Vocabulary
from .values import Fields

ID_IN_TEXT = re.compile(r"\w+(?:[.-]\w+)*")

Found = Ticket | Problem
Maker = Callable[..., Ticket]  # A ticket that lacks only its `status`.


def id_of(item: Found) -> str:
    """Empty for a problem that names no ticket."""
    return item.id if isinstance(item, Ticket) else item.ticket or ""


def with_mapped_status(vocabulary: Vocabulary, word: str, make: Maker) -> list[Found]:
    """A ticket whose status is unknown is parked, and is an error for its epic."""
    status = vocabulary.meaning(word)
    ticket = make(status=status or "backlog")
    if status is None:
        fault = (
            f'the unknown status "{word[:60]}". Change it, or say what it means under [tracker.statuses] '
            "in .wavedeck/config.toml"
        )
        message = f"{ticket.id} ({ticket.source}) has {fault if word else 'no status. Give it one'}."
        return [ticket, Problem(message, ticket.id, ticket.epic, epic_known=True)]
    if reason := vocabulary.attention(word):
        return [replace(ticket, attention_required=ticket.attention_required or reason)]
    return [ticket]


def unknown_priority(fields: Fields, ticket: Found) -> list[Found]:
    if isinstance(ticket, Problem) or ticket.priority is not None or not ticket.is_open:
        return []
    if not (word := fields.get("priority")):
        return []
    fault = f"the priority {str(word)[:60]!r} is not read. Write urgent, high, medium, low, or 0 to 4"
    return [warning(f"{ticket.id} ({ticket.source}): {fault}.")]


def warning(message: str) -> Problem:
    """A problem that stops no epic."""
    return Problem(message, epic_known=True)


def broken_row(source: str, ticket: object, epic: object, fault: Exception | str) -> Problem:
    ticket = ticket if isinstance(ticket, str) else None
    message = f"{ticket} ({source}): {fault}." if ticket else f"{source}: {fault}."
    if isinstance(epic, str):
        return Problem(message, ticket, epic, epic_known=True)
    return Problem(message, ticket, epic_known=epic is None)


def status_from_children(children: Iterable[Ticket]) -> Status:
    """The status of an epic that keeps none of its own."""
    return "todo" if any(child.is_open for child in children) else "done"


def assemble(found: Iterable[Found], key: Callable[[str], str] = str.casefold) -> Board:
    """Two names mean one ticket if they have the same `key`. Failing that, a name may be an alias."""
    by_key: dict[str, Ticket] = {}
    problems: list[Problem] = []
    for item in found:
        if isinstance(item, Problem):
            problems.append(item)
        elif (first := by_key.setdefault(key(item.id), item)) is not item:
            problems.append(_duplicate(first, item))
    spellings = {alias.casefold(): ticket.id for ticket in by_key.values() for alias in ticket.aliases}
    spellings |= {folded: ticket.id for folded, ticket in by_key.items()}
    tickets = {ticket.id: ticket for ticket in by_key.values()}

    def spelled(name: str) -> str:
        return name if name in tickets else spellings.setdefault(key(name), name)

    for ticket in by_key.values():
        if not all(map(tickets.__contains__, (*ticket.epics, *ticket.blocked_by, *ticket.conflicts_with))):
            tickets[ticket.id] = with_links_spelled(ticket, spelled)
    problems = [with_names_spelled(problem, spelled) for problem in problems]
    problems += _cut_parent_loops(tickets)
    problems += _add_missing_epics(tickets, {problem.ticket for problem in problems})
    return Board(tickets, tuple(problems))


def with_links_spelled(ticket: Ticket, spelled: Callable[[str], str]) -> Ticket:
    return replace(
        ticket,
        epic=ticket.epic and spelled(ticket.epic),
        other_epics=tuple(map(spelled, ticket.other_epics)),
        blocked_by=tuple(dict.fromkeys(map(spelled, ticket.blocked_by))),
        conflicts_with=tuple(map(spelled, ticket.conflicts_with)),
    )


def with_names_spelled(problem: Problem, spelled: Callable[[str], str]) -> Problem:
    ticket, epic = (name and spelled(name) for name in (problem.ticket, problem.epic))
    return replace(problem, ticket=ticket, epic=epic)


def _duplicate(first: Ticket, second: Ticket) -> Problem:
    where = first.source if first.source == second.source else f"{first.source} and {second.source}"
    message = f"{second.id} is a duplicate id, used twice in {where}. Give one of them another id."
    return Problem(message, first.id, second.epic, epic_known=True)


def _cut_parent_loops(tickets: dict[str, Ticket]) -> Iterator[Problem]:
    """Whoever walks down from an epic can then rely on reaching the bottom."""
    epics = {name for ticket in tickets.values() for name in ticket.epics if name in tickets}
    for name in (name for name in epics if tickets[name].epic == name):
        tickets[name] = replace(tickets[name], epic=None)  # An epic's file often names itself.
    depth = depths({name: [epic for epic in tickets[name].epics if epic in epics] for name in epics})
    for ticket in [tickets[name] for name in sorted(epics)]:
        if depth.get(ticket.id, limits.EPIC_DEPTH + 1) > limits.EPIC_DEPTH:
            tickets[ticket.id] = replace(ticket, epic=None, other_epics=())
            fault = f"nest over {limits.EPIC_DEPTH} deep" if ticket.id in depth else "form a cycle"
            message = f"{ticket.id} ({ticket.source}): the epics above it {fault}. Change one of them."
            yield Problem(message, ticket.id, ticket.epic, epic_known=True)


def _add_missing_epics(tickets: dict[str, Ticket], broken: set[str | None]) -> Iterator[Problem]:
    """An epic needs no ticket of its own. It may be a misspelling, though, so it is pointed out."""
    families = Board(tickets).children
    known = {name.casefold(): name for name in tickets if name in families or tickets[name].type == "epic"}
    for name in (name for name in families if name not in tickets):
        status = "backlog" if name in broken else status_from_children(families[name])
        tickets[name] = Ticket(name, name, status, "epic")
        child = next((child for child in families[name] if child.is_open), None)
        if child and name not in broken:
            message = f"{child.id} ({child.source}) names the epic {name}, which has no ticket."
            meant = next(filter(None, map(known.get, ID_IN_TEXT.findall(name.casefold()))), None)
            fix = f"Write just {meant}" if meant else "Correct the name, or add that ticket"
            yield Problem(f"{message} {fix}.", None, meant, epic_known=True)
