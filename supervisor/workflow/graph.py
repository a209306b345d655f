"""A workflow with its imports flattened and its prompt files read, and a run's place in it."""

from dataclasses import dataclass, field
from typing import Literal

from ..codes import Role

NodeKind = Literal["agent", "check", "command", "approve", "ship", "terminal"]
OutputKind = Literal["text", "choice", "work"]
RepairRound = Literal["retry", "exhausted", "reset"]
Remaining = Literal["ready", "waiting", "none", "unknown"]  # The unfinished tickets of the input `epic`.


@dataclass(frozen=True, kw_only=True)
class Output:
    kind: OutputKind
    choices: tuple[str, ...] = ()
    open: bool = False  # A choice with an edge for any value besides those named.
    optional: bool = False
    spared_by: tuple[tuple[str, str], ...] = ()  # Choices that end the run or ship it, and need no `work`.


@dataclass(frozen=True, kw_only=True)
class Node:
    name: str
    kind: NodeKind
    prompt: str = ""
    role: Role = "ticket"
    agent: str | None = None
    outputs: dict[str, Output] = field(default_factory=dict)
    command: str = ""
    auto: bool = False  # An approve node that the reviewer decides in auto mode.
    outcome: Literal["success", "failed"] = "success"
    label: str = ""
    max_visits: int | None = None

    @property
    def is_author(self) -> bool:
        return self.kind == "agent" and self.role != "reviewer"


@dataclass(frozen=True, kw_only=True)
class Edge:
    source: str
    target: str
    condition: str = ""
    weight: int = 0
    loop_restart: bool = False
    repair_budget: str | None = None
    repair_round: RepairRound | None = None
    repair_limit: int = 5
    resets: tuple[str, ...] = ()  # Repair counts cleared by the import exits that were joined to this edge.
    gives_up: bool = False  # It leaves an imported graph by a failed terminal.

    @property
    def rank(self) -> tuple[int, bool]:
        """Of the edges that hold, the one with the highest is followed."""
        return self.weight, bool(self.condition)


@dataclass(frozen=True, kw_only=True)
class Graph:
    name: str
    description: str = ""
    entry: str
    inputs: tuple[str, ...] = ()
    max_visits: int | None = None
    nodes: dict[str, Node]
    edges: tuple[Edge, ...]


@dataclass(frozen=True, kw_only=True)
class Work:
    """The value of a `work` output. It renders as id, title and text."""

    id: str
    title: str
    text: str = ""

    def __str__(self) -> str:
        return f"{self.id}: {self.title}\n\n{self.text}".strip()


@dataclass(kw_only=True)
class Progress:
    node: str
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str | Work] = field(default_factory=dict)
    # The nodes left since the last loop restart, oldest first.
    history: list[str] = field(default_factory=list)
    visits: dict[str, int] = field(default_factory=dict)
    turns: int = 0
    # The repair counts, under the name that stores have.
    budgets: dict[str, int] = field(default_factory=dict)
    # The outputs that are remarks for the author, and go once it has acted.
    pending: list[str] = field(default_factory=list)
    rejected: bool = False  # The latest review or approval since the author's last step said no.
