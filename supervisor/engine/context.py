"""One step of the engine in progress: what it reads, and what it has decided so far."""

import hashlib
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TypeVar, cast

from ..validation import adapter_for
from ..workflow.graph import Graph, Node
from .agent_jobs import Dismiss, Launch
from .events import Event
from .jobs import Gate, Job, Land, MergePullRequest
from .needs import SHARED, Need
from .queued import Queued
from .state import PendingJob, Run, State
from .world import World

Memo = TypeVar("Memo")


@dataclass
class Context:
    state: State
    world: World
    now: float
    slept: float = 0  # How far the wall clock is ahead of `now`, which stands still while the machine sleeps.
    events: list[Event] = field(default_factory=list)
    reply: str = ""  # For the operator who gave an order.
    wake: float | None = None  # When the engine next wants a tick.
    changed: bool = True  # Something changed, so the rules must be gone through again.
    compare_board: bool = False  # The epics must be compared with the board again.

    def __post_init__(self) -> None:
        self.settings = self.world.settings
        self.board = self.world.board
        self.shared = self.state.shared

    @property
    def wall(self) -> float:
        return self.now + self.slept

    def emit(self, event: Event) -> None:
        self.events.append(event)
        self.changed = True

    def memo(self, kind: type[Memo]) -> Memo:
        return cast(Memo, self.state.memos.get(kind) or self.state.memos.setdefault(kind, kind()))

    def number(self) -> int:
        self.shared.numbers += 1
        return self.shared.numbers

    def start(self, ticket: str | None, job: Job, after: float = 0, attempts: int = 0) -> int:
        number, job = self.number(), self.with_settings(ticket, job, is_new=True)
        self.state.jobs[number] = PendingJob(ticket, job, self.now + after if after else 0, attempts)
        return number

    def with_settings(self, ticket: str | None, job: Job, *, is_new: bool = False) -> Job:
        """A run's confinement changes only when no agent of it is at work in its folder."""
        settings = self.world.job_settings
        if run := self.state.runs.get(ticket or ""):
            author = job.launch.agent if isinstance(job, Launch) and job.launch.role == "ticket" else None
            if author or not any(session.alive for session in run.sessions.values()):
                agents = self.world.agents_of(self.graph(run), author or run.agent)
                able = run.confined or (not run.prepared and self.can_confine(run.host))
                run.confined = self.world.confines(agents, began_confined=able)
            confined, host, placement = run.confined, run.host, run.placement
            if isinstance(job, Gate):
                host, placement = job.settings.host, 0
                if host != run.host:
                    agents = self.world.agents_of(self.graph(run), run.agent)
                    confined = self.world.confines(agents, began_confined=confined or self.can_confine(host))
            if confined != settings.confined or host or placement:
                settings = replace(settings, confined=confined, host=host, placement=placement)
        if isinstance(job, Dismiss) and not is_new:  # Its agent is where it was, wherever the run is now.
            settings = replace(settings, host=job.settings.host, placement=job.settings.placement)
        return replace(job, settings=settings)

    def can_confine(self, host: str) -> bool:
        if not host:
            return self.world.can_confine
        given, known = self.settings.hosts.get(host), self.shared.hosts.get(host)
        return bool((given and given.has_containers) or (known and known.can_confine))

    def renew_settings(self, running: Container[int] = ()) -> None:
        """For the jobs that a start or `down` kept waiting, as the operator may have mended them."""
        for number, pending in self.state.jobs.items():
            if number not in running:
                job = self.with_settings(pending.ticket, pending.job)
                self.state.jobs[number] = replace(pending, job=job)

    def is_down(self, scope: str) -> bool:
        return self.shared.down or scope in self.shared.left_down

    def runs_up(self) -> list[Run]:
        """Those that the rules may move."""
        return [run for run in self.state.runs.values() if run.scope not in self.shared.left_down]

    def sharing(self, need: Need) -> Iterator[str]:
        """The tickets that stand still for the same cause. The first one's need speaks for them all."""
        queued = self.state.queued if self.state.queued.group(("needs", need.code)) else {}
        waiting: tuple[Mapping[str, Run | Queued], ...] = (self.state.runs, queued)
        for name, other in chain(*(each.items() for each in waiting)) if need.code in SHARED else ():
            if other.need and other.need.cause == need.cause:
                yield name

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
        key = hashlib.sha256(adapter_for(Graph).dump_json(graph)).hexdigest()[:16]
        self.state.graphs.setdefault(key, graph)
        return key

    def graph(self, run: Run) -> Graph:
        return self.state.graphs[run.graph]

    def node(self, run: Run) -> Node:
        return self.graph(run).nodes[run.progress.node]

    def latest_run(self, name: str) -> Run | None:
        return self.state.runs.get(name) or self.state.past.get(name)

    def unqueue(self, ticket: str) -> None:
        if entry := self.state.queued.pop(ticket, None):
            self.cancel(entry.job)

    def is_dismissing(self, run: Run) -> bool:
        return any(isinstance(it.job, Dismiss) and it.ticket == run.id for it in self.state.jobs.values())

    def is_landing(self, run: Run) -> bool:
        return isinstance(self.job(run.job), Land)

    def is_shipping(self, run: Run) -> bool:
        """Its merge is being made, here or at the forge, and can no longer be called back."""
        return isinstance(self.job(run.job), Land | MergePullRequest)

    def is_past_recall(self, run: Run) -> bool:
        """It has ended or is merged, or soon will be whatever is done to it."""
        return run.stage == "closing" or run.pr_is_merged or self.is_shipping(run)

    def add_note(self, run: Run, text: str) -> int:
        run.notes[number := self.number()] = text
        return number

    def is_auto(self, run: Run) -> bool:
        return self.state.scopes[run.scope].auto

    def is_parked(self, ticket: str) -> bool:
        """Its merge was reverted, and the operator has not asked for it again."""
        if ticket in self.shared.parking:
            return True
        if not (found := self.board.tickets.get(ticket)) or found.status != "backlog":
            return False
        merges = map(self.state.merges.get, self.shared.reverted)
        return any(merge and ticket in merge.closes for merge in merges)

    def is_closed(self, ticket: str) -> bool:
        """Done means merged: while a ticket has a run, the board's word for it does not count."""
        if ticket in self.state.closed or ticket in self.shared.dropped:
            return True
        if ticket in self.shared.parking:
            return False
        found = self.board.tickets.get(ticket)
        return found is not None and not found.is_open and ticket not in self.state.runs
