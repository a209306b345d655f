"""Sorts an epic's tickets into waves, and says what is held, parked or wrong."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..digraph import depths, reachable, reverse
from ..errors import Refusal, closest
from .board_faults import find_faults, named, unknown_blockers
from .ticket import NO_EPIC, Board, Problem, Ticket

NUMBER = re.compile(r"([0-9]{1,100})")
# yoi's ids: the time of making, in base 32. Their runs of digits are not numbers.
TIMESTAMP_ID = re.compile(r"0[0-9A-HJKMNP-TV-Z]{12}")
OVERLONG = re.compile(r"(?<!\S)(\S{300})\S+")
SUGGESTIONS = 5
MESSAGES = 100
LOOSE_TITLE = "Tickets with no epic"


@dataclass(frozen=True)
class Plan:
    epic: str | None  # None for a plan of chosen tickets, and NO_EPIC for one of the loose ones.
    title: str
    tickets: Sequence[Ticket]  # Every child, in natural order.
    waves: list[list[str]]
    next: list[str]
    held: Mapping[str, list[str]]  # Each held ticket's direct blockers that hold it.
    backlog: list[str]
    errors: list[str]
    warnings: list[str]
    complete: bool
    critical_path: list[str]
    chain: Mapping[str, int]  # The length of the longest remaining chain that starts at a ticket.
    wave_of: Mapping[str, int]  # From 1. Tickets that are in no wave are absent.


def natural_key(name: str) -> tuple[tuple[str | int, ...], str]:
    """Sorts T-2 before T-10, and 1.9 before 1.10."""
    if len(name) == 13 and TIMESTAMP_ID.fullmatch(name):
        return (name.casefold(),), name
    parts = NUMBER.split(name.casefold())
    return tuple([int(part) if index % 2 else part for index, part in enumerate(parts)]), name


def plan_epic(board: Board, epic: str, id_pattern: str | None = None) -> Plan:
    if board.means_loose(epic):
        return _plan_loose(board, id_pattern)
    head = _find(board, epic, "epic", board.children)
    children = board.children.get(head.id, [])
    members = {head.id, *(child.id for child in children)}
    ours = [p for p in board.problems if p.ticket in members or p.epic == head.id or not p.epic_known]
    if not children and not ours:
        raise Refusal(f"{named(head)} is not an epic: no ticket names it as its epic.{open_epics(board)}")
    return _plan(board, head, children, id_pattern, ours)


def _plan_loose(board: Board, id_pattern: str | None) -> Plan:
    """A board's parked tickets are no promise, as an epic's are, so it is complete without them."""

    def is_ours(problem: Problem) -> bool:
        is_unread = problem.ticket and not problem.epic and problem.ticket not in board.tickets
        return bool(is_unread) or problem.ticket in board.loose or problem.epic == NO_EPIC

    ours = [problem for problem in board.problems if is_ours(problem) or not problem.epic_known]
    plan = _plan(board, None, board.loose.values(), id_pattern, ours)
    is_complete = not ours and len(plan.backlog) == len(plan.tickets)
    return replace(plan, epic=NO_EPIC, title=LOOSE_TITLE, complete=is_complete)


def plan_tickets(board: Board, ids: Iterable[str], id_pattern: str | None = None) -> Plan:
    chosen = {ticket.id: ticket for ticket in (_find(board, name, "ticket", board.tickets) for name in ids)}
    ours = [problem for problem in board.problems if problem.ticket in chosen or problem.epic in chosen]
    return _plan(board, None, chosen.values(), id_pattern, ours)


def _find(board: Board, name: str, kind: str, candidates: Iterable[str]) -> Ticket:
    if ticket := board.find(name):
        return ticket
    refuse_ambiguous(board, name)
    for problem in board.problems:
        about = {other.casefold() for other in (problem.ticket, problem.epic) if other}
        if name.casefold() in about or not board.tickets:
            raise Refusal(problem.message)
    close = closest(name, (other for other in candidates if other in board.tickets), most=3)
    hint = f" Did you mean {' or '.join(close)}?" if close else open_epics(board)
    if not board.tickets:
        hint = (
            ' The board is empty: write tickets in tickets/, have `wavedeck new "REQUEST"` draft some, '
            "or set [tracker] in .wavedeck/config.toml."
        )
    raise Refusal(f"There is no {kind} {name} on the board.{hint}")


def refuse_ambiguous(board: Board, name: str) -> None:
    if len(meant := board.named(name)) > 1:
        raise Refusal(f"{name} may mean {' or '.join(map(named, meant[:SUGGESTIONS]))}. Give the id of one.")


def open_epics(board: Board) -> str:
    known = filter(None, map(board.tickets.get, board.children))
    names = sorted((epic.id for epic in known if epic.is_open), key=natural_key)
    more = f" and {len(names) - SUGGESTIONS} more" if len(names) > SUGGESTIONS else ""
    return f" Open epics: {', '.join(names[:SUGGESTIONS])}{more}." if names else ""


def _plan(
    board: Board, epic: Ticket | None, members: Iterable[Ticket], pattern: str | None, ours: list[Problem]
) -> Plan:
    tickets = sorted(members, key=lambda ticket: natural_key(ticket.id))
    blockers = {t.id: _open_blockers(board, t) for t in tickets if t.is_open and t.status != "backlog"}
    dependants = reverse(blockers)
    holding = set(reachable((name for name in dependants if name not in blockers), dependants.__getitem__))
    wave_of = depths({name: blockers[name] for name in blockers if name not in holding})
    waves: list[list[str]] = [[] for _ in range(max(wave_of.values(), default=0))]
    for name in filter(wave_of.__contains__, blockers):
        waves[wave_of[name] - 1].append(name)
    followers = {name: [d for d in dependants[name] if d in wave_of] for name in wave_of}
    chain = depths(followers)
    own = {problem.message for problem in ours}
    return Plan(
        epic=epic.id if epic else None,
        title=epic.title if epic else "",
        tickets=tickets,
        waves=waves,
        next=sorted(waves[0], key=board.rank) if waves else [],
        held={name: [b for b in blockers[name] if b in holding] for name in blockers if name in holding},
        backlog=[ticket.id for ticket in tickets if ticket.status == "backlog"],
        errors=_capped(*(problem.message for problem in ours), *find_faults(board, tickets, pattern)),
        warnings=_capped(
            *(_epic_warnings(board, epic, blockers) if epic else ()),
            *_sign_off_warnings(board, blockers),
            *_inner_faults(board, tickets, pattern),
            *unknown_blockers(board, [ticket for ticket in tickets if not ticket.is_open]),
            *(
                problem.message
                for problem in board.problems
                if problem.warns_others and problem.message not in own
            ),
        ),
        complete=not ours and not any(ticket.is_open for ticket in tickets),
        critical_path=_critical_path(waves[0] if waves else [], followers, chain),
        chain=chain,
        wave_of=wave_of,
    )


def _capped(*messages: str) -> list[str]:
    unique = [OVERLONG.sub(r"\1…", message) for message in dict.fromkeys(messages)]
    return [*unique[:MESSAGES], f"And {len(unique) - MESSAGES:,} more."] if len(unique) > MESSAGES else unique


def _open_blockers(board: Board, ticket: Ticket) -> list[str]:
    """An unknown blocker counts as open."""
    known = board.tickets
    return [name for name in dict.fromkeys(ticket.blocked_by) if name not in known or known[name].is_open]


def _critical_path(
    candidates: list[str], followers: Mapping[str, list[str]], chain: Mapping[str, int]
) -> list[str]:
    path = []
    while candidates:
        path.append(max(candidates, key=chain.__getitem__))
        candidates = followers[path[-1]]
    return path


def _epic_warnings(board: Board, epic: Ticket, blockers: Mapping[str, list[str]]) -> Iterator[str]:
    if not epic.is_open:
        return
    waits = (name for name in _open_blockers(board, epic) if name not in board.sign_offs)
    if outside := [name for name in waits if name not in blockers]:
        yield f"The epic {epic.id} itself waits on {', '.join(outside)}. Its tickets do not, and would start."
    for name in (name for name in blockers if epic.id in blockers[name]):
        yield f"{named(board.tickets[name])} waits on its own epic, so it never starts. Remove that blocker."


def _sign_off_warnings(board: Board, blockers: Mapping[str, list[str]]) -> Iterator[str]:
    met = dict.fromkeys(each for name in blockers if board.sign_offs for each in (name, *blockers[name]))
    for gate in filter(None, map(board.sign_offs.get, met)):
        yield f"{gate.id} is a sign-off, and what it guards waits for it. `{gate.sign_off}` gives it."


def _inner_faults(board: Board, tickets: Sequence[Ticket], pattern: str | None) -> Iterator[str]:
    """A fault within an inner epic stops only that epic."""

    def open_children(name: str) -> list[str]:
        return [child.id for child in board.children.get(name, ()) if child.is_open]

    outer = [ticket.id for ticket in tickets if ticket.is_open]
    inner = [board.tickets[name] for name in reachable(outer, open_children)[len(outer) :]]
    return (f"In an inner epic, {fault}" for fault in find_faults(board, inner, pattern))
