"""A run's way through its graph: which edge it follows, and where its caps stop it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from ..digraph import postorder
from ..errors import Refusal
from . import conditions
from .faults import quote, suggest
from .graph import Edge, Graph, Node, NodeKind, Progress, Remaining, Work

REMARKS = ("feedback", "findings")
# What ends a loop that its author gave no cap.
VISITS_A_LOOP = 100
VISITS_A_RUN = 1000

StepState = Literal["done", "current", "ahead"]


@dataclass(frozen=True)
class Moved:
    restarted: bool
    abandoned: bool = False  # It restarted from a failure, so the work at hand is not delivered.


@dataclass(frozen=True)
class Halted:
    reason: str


def begin(graph: Graph, inputs: Mapping[str, str]) -> Progress:
    for name in inputs:
        if name not in graph.inputs:
            hint = suggest(name, graph.inputs, f"it takes {', '.join(graph.inputs) or 'none'}")
            raise Refusal(f"The workflow {graph.name} has no input {quote(name)}{hint}")
    if missing := [name for name in graph.inputs if name not in inputs]:
        flags = " ".join(f"--input {name}=…" for name in missing)
        raise Refusal(
            f"The workflow {graph.name} lacks an input; run it with `wavedeck workflow` and {flags}"
        )
    progress = Progress(node=graph.entry, inputs=dict(inputs))
    _visit(graph.nodes[graph.entry], progress)
    return progress


def asks_what_remains(graph: Graph) -> bool:
    """If so, its input `epic` must name one."""
    return "remaining" in _tested(graph.edges)


def advance(
    graph: Graph, progress: Progress, outputs: Mapping[str, str | Work], remaining: Remaining = "unknown"
) -> Moved | Halted:
    """Takes the current node's outputs and follows an edge. A halted run stays at its node."""
    node = graph.nodes[progress.node]
    _record(node, progress, outputs)
    values = {name: it.id if isinstance(it, Work) else it for name, it in progress.outputs.items()}
    values |= {f"inputs.{name}": value for name, value in progress.inputs.items()}
    values.setdefault("remaining", remaining)
    leaving = [edge for edge in graph.edges if edge.source == node.name]
    holding = [edge for edge in leaving if _holds(edge, values, progress.budgets)]
    if not holding:
        said = " and ".join(f"{name} is {quote(values.get(name, ''))}" for name in _tested(leaving))
        return Halted(f"No edge out of {node.name} holds" + (f" when {said}" if said else ""))
    edge = max(holding, key=lambda edge: edge.rank)
    target = graph.nodes[edge.target]
    if reason := _unsafe(node, edge, target, progress) or _spent(graph, edge, target, progress):
        return Halted(reason)
    _charge(edge, progress.budgets)
    progress.history.append(node.name)
    _visit(target, progress)
    if not edge.loop_restart:
        return Moved(restarted=False)
    failed = node.kind != "agent" and outputs.get("outcome") in ("fail", "conflict")
    progress.outputs, progress.history, progress.pending = {}, [], []
    return Moved(restarted=True, abandoned=failed or progress.rejected or edge.gives_up)


def rewind(graph: Graph, progress: Progress, node: str, feedback: str, *, refill: bool = False) -> None:
    """Goes back to a node, with feedback for its prompt. `refill` starts counts and caps afresh."""
    _drop_remarks(progress)
    if feedback:
        progress.outputs["feedback"], progress.pending = feedback, ["feedback"]
    if refill:
        progress.budgets, progress.visits, progress.turns = {}, {}, 0
        progress.history = _direct_path(progress)
    progress.history.append(progress.node)
    progress.node = node
    if feedback or refill:  # With neither, its work is only handed in again, which takes no turn.
        _visit(graph.nodes[node], progress)


def outline(graph: Graph, progress: Progress) -> list[tuple[str, NodeKind, StepState, int]]:
    """The steps in reading order. Those that a loop has undone are ahead again."""
    states: dict[str, StepState] = dict.fromkeys(_direct_path(progress), "done")
    states[stopped_at(graph, progress) or progress.node] = "current"
    return [
        (node.name, node.kind, states.get(node.name, "ahead"), progress.visits.get(node.name, 0))
        for node in _reading_order(graph)
        if node.kind != "terminal"
    ]


def stopped_at(graph: Graph, progress: Progress) -> str | None:
    """The step whose outcome led to a failed ending."""
    node = graph.nodes[progress.node]
    has_failed = node.kind == "terminal" and node.outcome == "failed" and progress.history
    return progress.history[-1] if has_failed else None


def _direct_path(progress: Progress) -> list[str]:
    """The way from the entry to the current node, with its loops left out."""
    path: list[str] = []
    for name in (*progress.history, progress.node):
        if name in path:
            del path[path.index(name) :]
        path.append(name)
    return path[:-1]


def _reading_order(graph: Graph) -> list[Node]:
    """Each node comes before those that it leads on to; branches keep the order of the file."""
    ahead: dict[str, list[str]] = {name: [] for name in graph.nodes}
    for edge in reversed(graph.edges):
        ahead[edge.source].append(edge.target)
    return [graph.nodes[name] for name in reversed(postorder([graph.entry], ahead))]


def _record(node: Node, progress: Progress, outputs: Mapping[str, str | Work]) -> None:
    if node.kind == "agent":
        _drop_remarks(progress)
    for name in node.outputs:
        progress.outputs.pop(name, None)
    progress.outputs.update(outputs)
    if node.is_author:
        progress.rejected = False
        return
    progress.pending = [name for name in REMARKS if name in outputs or name in progress.pending]
    if node.kind == "approve" or "verdict" in outputs:
        progress.rejected = outputs.get("verdict", outputs.get("outcome")) == "reject"


def _drop_remarks(progress: Progress) -> None:
    for name in progress.pending:
        progress.outputs.pop(name, None)
    progress.pending = []


def _holds(edge: Edge, values: dict[str, str], counts: dict[str, int]) -> bool:
    if edge.repair_budget and edge.repair_round != "reset":
        last_round = counts.get(edge.repair_budget, 0) + 1 >= edge.repair_limit
        if last_round != (edge.repair_round == "exhausted"):
            return False
    return conditions.holds(edge.condition, lambda test: test.accepts(values.get(test.name, "")))


def _tested(edges: Iterable[Edge]) -> list[str]:
    return list(dict.fromkeys(test.name for edge in edges for test in conditions.comparisons(edge.condition)))


def _unsafe(node: Node, edge: Edge, target: Node, progress: Progress) -> str:
    """An edge that was left without a condition must not turn a refusal into a delivery."""
    if target.kind == "ship" and progress.rejected:
        return f"The work was rejected, so it does not go on to {target.name}"
    succeeds = target.kind == "terminal" and target.outcome == "success"
    outcome = progress.outputs.get("outcome")
    if node.kind == "ship" and outcome != "merged" and succeeds and not edge.condition:
        return f"It did not merge, and {node.name} has no edge for the outcome {outcome}"
    return ""


def _spent(graph: Graph, edge: Edge, target: Node, progress: Progress) -> str:
    if target.kind == "agent" and graph.max_visits and progress.turns >= graph.max_visits:
        return f"The workflow has spent its max_visits of {graph.max_visits} agent turns"
    visits = progress.visits.get(target.name, 0)
    if target.max_visits:
        return f"{target.name} has spent its max_visits of {visits}" if visits >= target.max_visits else ""
    in_loop = 0 if edge.loop_restart else [*progress.history, edge.source].count(target.name)
    for count, limit in ((in_loop, VISITS_A_LOOP), (visits, VISITS_A_RUN)):
        if count >= max(limit, graph.max_visits or 0):
            return f"{target.name} has run {count} times, the limit for a node with no max_visits"
    return ""


def _charge(edge: Edge, counts: dict[str, int]) -> None:
    if edge.repair_budget and edge.repair_round == "reset":
        counts.pop(edge.repair_budget, None)
    elif edge.repair_budget:
        counts[edge.repair_budget] = counts.get(edge.repair_budget, 0) + 1
    for name in edge.resets:
        counts.pop(name, None)


def _visit(node: Node, progress: Progress) -> None:
    progress.node = node.name
    progress.visits[node.name] = progress.visits.get(node.name, 0) + 1
    progress.turns += node.kind == "agent"
