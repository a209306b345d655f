"""The store's tables of launches and their requests. The engine holds only the sums."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, field
from typing import Any, NamedTuple

from ...agents.usage import COUNTS, NO_USAGE, ModelRequest, UsageSum
from ...engine.agent_jobs import LaunchId

TABLES = (
    """CREATE TABLE launches (
    number INTEGER PRIMARY KEY, ticket TEXT, role TEXT, agent TEXT, folder TEXT,
    first INTEGER, model TEXT, confined INTEGER, began REAL, open INTEGER)""",
    "CREATE INDEX launches_by_ticket ON launches (ticket, role)",
    f"""CREATE TABLE requests (
    key BLOB, launch INTEGER, model TEXT, {" INTEGER, ".join(COUNTS)} INTEGER, cost REAL, estimated INTEGER,
    PRIMARY KEY (key, launch)) WITHOUT ROWID""",
)
SUMS = f"""SELECT ticket, role, agent, requests.model, {", ".join(f"sum({name})" for name in COUNTS)},
round(total(cost), 9), count(*), sum(cost IS NULL), sum(estimated)
FROM requests JOIN launches ON number = launch GROUP BY 1, 2, 3, 4 ORDER BY min(launch), 4"""


@dataclass(frozen=True)
class MeteredLaunch:
    id: LaunchId
    first: int  # The launch that began its conversation.
    model: str  # That it was given, if any.
    confined: bool
    began: float  # By the wall clock.


class ModelUsage(NamedTuple):
    ticket: str
    role: str
    agent: str
    model: str
    usage: UsageSum


class _Row(NamedTuple):
    launch: int
    model: str
    counts: tuple[int, ...]
    cost: float | None
    estimated: bool

    @property
    def usage(self) -> UsageSum:
        plain, output, read, write = self.counts
        return UsageSum(plain, output, read, write, self.cost or 0, 1, self.cost is None, self.estimated)

    def grown_to(self, other: "_Row") -> "_Row":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        counts = tuple(map(max, self.counts, other.counts))
        # No tokens cost nothing whatever the model, which is no price for those that are told later.
        unknown = other.cost is None and counts != self.counts and not self.cost
        cost = max(costs) if costs and not unknown else None
        return _Row(self.launch, self.model or other.model, counts, cost, self.estimated and other.estimated)


class UsageLedger:
    def __init__(self, rows: Callable[..., list[Any]]) -> None:
        self.rows = rows

    def open_launches(self) -> list[MeteredLaunch]:
        return self._launches("open")

    def last_launch(self, ticket: str, role: str) -> MeteredLaunch | None:
        found = self._launches("ticket = ? AND role = ? ORDER BY number DESC LIMIT 1", ticket, role)
        return found[0] if found else None

    def _launches(self, which: str, *values: object) -> list[MeteredLaunch]:
        rows = self.rows(f"SELECT * FROM launches WHERE {which}", *values)
        return [MeteredLaunch(LaunchId(*row[:5]), row[5], row[6], bool(row[7]), row[8]) for row in rows]

    def by_model(self) -> list[ModelUsage]:
        return [ModelUsage._make((*row[:4], UsageSum(*row[4:]))) for row in self.rows(SUMS)]


@dataclass
class LedgerChange:
    """Rows that are written with a step of the engine, or not at all."""

    ledger: UsageLedger
    opened: list[MeteredLaunch] = field(default_factory=list)
    closed: list[int] = field(default_factory=list)
    added: dict[str, UsageSum] = field(default_factory=dict)  # By ticket.
    unpriced: dict[str, str] = field(default_factory=dict)  # A ticket, and its model of unknown price.
    _known: dict[bytes, dict[int, _Row]] = field(default_factory=dict)
    _changed: dict[tuple[bytes, int], _Row] = field(default_factory=dict)

    def count(self, launch: MeteredLaunch, request: ModelRequest, model: str, cost: float | None) -> None:
        """Adds what is new of it."""
        ticket, within = launch.id.ticket, request.conversation or launch.first
        key = hashlib.blake2b(repr((ticket, within, request.id)).encode(), digest_size=16).digest()
        counts = tuple(getattr(request, name) for name in COUNTS)
        row = _Row(launch.id.number, model, counts, cost and round(cost, 9), request.estimated)
        known = self._rows_of(key)
        # A resumed agent may repeat its log, or number its requests from the start. The figures tell which.
        repeated = (it for it in known.values() if request.conversation or _are_alike(it, row))
        before = known.get(row.launch) or next(repeated, None)
        if (row := before.grown_to(row) if before else row) != before:
            known[row.launch] = self._changed[key, row.launch] = row
            more = row.usage - before.usage if before else row.usage
            self.added[ticket] = self.added.get(ticket, NO_USAGE) + more
            if row.cost is None:
                self.unpriced[ticket] = row.model

    def _rows_of(self, key: bytes) -> dict[int, _Row]:
        if key not in self._known:
            rows = self.ledger.rows("SELECT * FROM requests WHERE key = ?", key)
            self._known[key] = {it[1]: _Row(it[1], it[2], it[3:7], it[7], bool(it[8])) for it in rows}
        return self._known[key]

    def __bool__(self) -> bool:
        return bool(self.opened or self.closed or self._changed)

    def write(self, db: sqlite3.Connection) -> None:
        _put(db, "launches", ((*astuple(it.id), *astuple(it)[1:], True) for it in self.opened))
        rows = self._changed.items()
        _put(db, "requests", ((*key, it.model, *it.counts, it.cost, it.estimated) for key, it in rows))
        db.executemany("UPDATE launches SET open = 0 WHERE number = ?", [(it,) for it in self.closed])


def _are_alike(one: _Row, other: _Row) -> bool:
    return one.counts == other.counts and (any(one.counts) or one.cost == other.cost)


def _put(db: sqlite3.Connection, table: str, rows: Iterable[tuple[object, ...]]) -> None:
    for row in rows:
        db.execute(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
