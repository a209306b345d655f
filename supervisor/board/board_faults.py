"""What stops a set of tickets from being run, each fault naming its ticket and file."""

import re
from collections.abc import Iterator, Sequence

from ..digraph import cyclic_components, reachable, shortest_cycle
from .ticket import Board, Ticket

MAX_ID_BYTES = 120
SAFE_ID = re.compile(r"(?!head$)(?!.*\.\.)[\w#][\w.#+-]*(?<!\.)(?<!\.lock)", re.IGNORECASE)
CYCLE_SHOWN = 40


def named(ticket: Ticket) -> str:
    return f"{ticket.id} ({ticket.source})" if ticket.source else ticket.id


def find_faults(board: Board, tickets: Sequence[Ticket], id_pattern: str | None) -> list[str]:
    unfinished = [ticket for ticket in tickets if ticket.is_open]
    return [
        *_cycles(board, unfinished),
        *unknown_blockers(board, unfinished),
        *_unusable_ids(unfinished),
        *(
            f"{named(ticket)}: the id does not match id_pattern {id_pattern}. Change the id or the pattern."
            for ticket in tickets
            if id_pattern and not re.search(id_pattern, ticket.id)
        ),
    ]


def unknown_blockers(board: Board, tickets: Sequence[Ticket]) -> Iterator[str]:
    for ticket in tickets:
        for blocker in ticket.blocked_by:
            if blocker not in board.tickets:
                yield f"{named(ticket)} has the unknown blocker {blocker}. Correct or remove it."


def _cycles(board: Board, tickets: Sequence[Ticket]) -> Iterator[str]:
    """A cycle may pass through tickets outside the set. One that lies wholly outside only holds."""
    edges: dict[str, list[str]] = {}

    def open_blockers(name: str) -> list[str]:
        known = filter(None, map(board.tickets.get, board.tickets[name].blocked_by))
        return edges.setdefault(name, [blocker.id for blocker in known if blocker.is_open])

    reachable((ticket.id for ticket in tickets), open_blockers)
    component_of = {name: component for component in cyclic_components(edges) for name in component}
    for ticket in tickets:
        if component := component_of.get(ticket.id):
            path = shortest_cycle(edges, component, ticket.id)
            if len(path) > CYCLE_SHOWN:
                path[CYCLE_SHOWN - 2 : -2] = [f"({len(path) - CYCLE_SHOWN} more)"]
            yield (
                f"{named(ticket)} is in a cycle, each waiting on the next: {' -> '.join(path)}. "
                "Remove one of these blockers."
            )
            component.clear()


def _unusable_ids(tickets: Sequence[Ticket]) -> Iterator[str]:
    by_branch: dict[str, Ticket] = {}
    for ticket in tickets:
        if not SAFE_ID.fullmatch(ticket.id) or len(ticket.id.encode()) > MAX_ID_BYTES:
            yield (
                f"{named(ticket)}: this id cannot name a branch and a folder. Give it an id of up to "
                f"{MAX_ID_BYTES} letters, digits, hyphens and single dots, such as T-12."
            )
        elif (other := by_branch.setdefault(ticket.id.lower(), ticket)) is not ticket:
            yield f"{named(ticket)} and {named(other)} would share a branch. Change one of the ids."
