"""One step of the engine in progress: what it reads, and what it has decided so far."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from ..workflow.graph import Graph, Node
from .jobs import Job
from .state import PendingJob, Run, State
from .world import World

LINE_LIMIT = 300
DETAIL_LIMIT = 20_000


@dataclass(frozen=True)
class Event:
    ticket: str | None
    type: str
    text: str
    fields: dict[str, Any]


def headline(text: str) -> str:
    line = " ".join(text[: LINE_LIMIT * 4].split())
    return line if len(line) <= LINE_LIMIT else line[: LINE_LIMIT - 1] + "…"


@dataclass
class Context:
    state: State
    world: World
    now: float
    events: list[Event] = field(default_factory=list)
    reply: str = ""  # For the operator who gave an order.
    wake: float | None = None  # When the engine next wants a tick.
    stirred: bool = True  # Something changed, so the rules must be gone through again.
    resurvey: bool = False  # The epics must be compared with the board again.

    def __post_init__(self) -> None:
        self.settings = self.world.settings
        self.board = self.world.board
        self.deck = self.state.deck

    def emit(self, ticket: str | None, type: str, text: str, detail: str = "", **fields: Any) -> None:
        if detail:
            fields["detail"] = detail[-DETAIL_LIMIT:]
        self.events.append(Event(ticket, type, headline(text), fields))
        self.stirred = True

    def number(self) -> int:
        self.deck.numbers += 1
        return self.deck.numbers

    def start(self, ticket: str | None, job: Job, after: float = 0, attempts: int = 0) -> int:
        number = self.number()
        self.state.jobs[number] = PendingJob(ticket, job, self.now + after if after else 0, attempts)
        return number

    def cancel(self, job: int | None) -> None:
        if job is not None:
            self.state.jobs.pop(job, None)

    def job(self, number: int | None) -> Job | None:
        return self.state.jobs[number].job if number in self.state.jobs else None

    def reached(self, time: float) -> bool:
        """Whether the time has come. If not, the engine will be woken then."""
        if time > self.now:
            self.wake = min(time, self.wake or time)
        return time <= self.now

    def keep(self, graph: Graph) -> str:
        """Stores a graph, so that a run keeps the one it started with."""
        key = hashlib.sha256(graph.model_dump_json().encode()).hexdigest()[:16]
        self.state.graphs.setdefault(key, graph)
        return key

    def graph(self, run: Run) -> Graph:
        return self.state.graphs[run.graph]

    def node(self, run: Run) -> Node:
        return self.graph(run).nodes[run.progress.node]

    def is_auto(self, run: Run) -> bool:
        return self.state.scopes[run.scope].auto

    def is_closed(self, ticket: str) -> bool:
        """Done means merged: while a ticket has a run, the board's word for it does not count."""
        if ticket in self.state.closed:
            return True
        found = self.board.tickets.get(ticket)
        return found is not None and not found.is_open and ticket not in self.state.runs
