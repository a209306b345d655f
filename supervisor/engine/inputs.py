"""Everything that the engine can be told."""

from dataclasses import dataclass, field
from typing import Literal

from ..budget import Budget
from ..codes import Dependants, Verb
from ..workflow.graph import Graph
from .agent_jobs import AgentSeen, Reported, UsageSeen
from .job_base import Checkout
from .jobs import Result
from .state import LineComment


@dataclass(frozen=True)
class RunEpic:
    name: str
    tickets: tuple[str, ...] | None = None  # A loose list, in place of an epic's children.
    auto: bool = False
    budget: Budget | None = None


@dataclass(frozen=True)
class RunWorkflow:
    name: str
    graph: Graph
    inputs: dict[str, str]
    auto: bool = False
    budget: Budget | None = None


@dataclass(frozen=True)
class RunTask:
    checkout: Checkout
    text: str
    graph: Graph
    agent: str | None = None
    auto: bool = False
    budget: Budget | None = None

    @property
    def name(self) -> str:
        return self.checkout.ticket


@dataclass(frozen=True)
class RunRevert:
    checkout: Checkout
    ticket: str
    graph: Graph
    token: str | None = None


@dataclass(frozen=True)
class CarryOn:
    """`run`, for an unfinished run that is a scope of its own."""

    name: str
    auto: bool = False
    alone: bool = False  # It was asked for by `do`, which leaves the other runs down.
    budget: Budget | None = None


@dataclass(frozen=True)
class SetBudget:
    name: str  # Of a scope.
    budget: Budget


@dataclass(frozen=True)
class Order:
    verb: Verb
    ticket: str
    text: str = ""
    token: str | None = None
    agent: str | None = None  # These two are for `reassign` and `start-over`.
    model: str | None = None
    keep_as: str = ""  # The branch that takes the work of a run that starts over.
    outputs: dict[str, str] = field(default_factory=dict, hash=False)  # For `hand-in`.
    dependants: Dependants = "park"  # For `drop`.


@dataclass(frozen=True)
class Commented:
    ticket: str
    comment: LineComment


@dataclass(frozen=True)
class CommentEdited:
    ticket: str
    number: int | None  # None deletes them all,
    text: str = ""  # and no text deletes the one.


@dataclass(frozen=True)
class Switch:
    to: Literal["pause", "resume", "down"]


@dataclass(frozen=True)
class Finished:
    job: int
    result: Result


@dataclass(frozen=True)
class BaseSeen:
    tip: str


@dataclass(frozen=True)
class UpstreamSeen:
    trouble: str  # Why the base cannot follow its upstream; empty if it can.


@dataclass(frozen=True)
class HostSeen:
    host: str
    trouble: str = ""  # Why it cannot be reached; empty if it can.
    can_confine: bool = False
    ticket: str | None = None  # If it is only about that run's containers.


@dataclass(frozen=True)
class OperatorSeen:
    present: bool  # A console has opened, or else the last one has closed.


@dataclass(frozen=True)
class Attaching:
    """A person is about to enter the pane of the ticket's agent."""

    ticket: str


@dataclass(frozen=True)
class Cleared:
    """`clean` removed what a finished run had kept."""

    ticket: str


@dataclass(frozen=True)
class Noted:
    """Something that the service has to tell the operator, in a ticket's thread or in the run's."""

    ticket: str | None
    text: str
    detail: str = ""
    host: str = ""  # That the sandbox refused.


@dataclass(frozen=True)
class WorldChanged:
    fresh: bool = False  # It was read when no job was running.


@dataclass(frozen=True)
class Tick:
    pass


Input = (
    RunTask | RunRevert | CarryOn
    | RunEpic | RunWorkflow | Order | Switch | Finished | AgentSeen | Reported
    | BaseSeen | UpstreamSeen | OperatorSeen | Cleared | Noted | WorldChanged | Tick
    | Commented | CommentEdited | UsageSeen | SetBudget | HostSeen | Attaching
)  # fmt: skip
