"""Checks a plan or a graph before `run` or `workflow` is taken. Each fault is refused with its fix."""

from ...board.plan import Plan
from ...board.ticket import Board, Ticket
from ...digraph import reachable
from ...errors import Refusal
from ...workflow.graph import Graph
from ..storage.snapshot import Snapshot
from .preconditions import PRECONDITIONS, Requirements


def _descendants(board: Board, plan: Plan) -> list[Ticket]:
    names = reachable((t.id for t in plan.tickets), lambda name: (t.id for t in board.children.get(name, ())))
    return [board.tickets[name] for name in names]


def check_plan(snapshot: Snapshot, plan: Plan, *, parked_too: bool = False) -> None:
    world = snapshot.world
    tickets = _descendants(world.board, plan)
    to_do = (t for t in tickets if t.is_open and (parked_too or t.status != "backlog"))
    uses = {(world.template_name(t), t.agent): t for t in to_do if t.id not in world.board.children}
    if uses and (why := snapshot.config.tracker.read_only):
        raise Refusal(why)
    for inner in (t for t in tickets if t.is_open and t.id in world.board.children):
        if errors := world.plan(inner.id).errors:
            raise Refusal("\n".join(errors))
    graphs = []
    for (template, agent), ticket in uses.items():
        try:
            graphs.append((snapshot.config.template(template), agent))
        except Refusal as fault:
            raise Refusal(
                f"{ticket.source or ticket.id}: {fault}" if ticket.template else str(fault)
            ) from None
    if graphs:
        _check_preconditions(snapshot, graphs)


def _check_settings_are_on_base(snapshot: Snapshot) -> None:
    """With the defaults, new work would be checked and shipped in ways that the operator did not choose."""
    if not snapshot.pinned and snapshot.config.unused_file:
        base = snapshot.base.name
        raise Refusal(
            f"{snapshot.config.source.why_not_checkout}. Its .wavedeck/config.toml is not used, since "
            f"{base} has none. Commit the file on {base}, or set `base` in it to the branch that has it."
        )


def check_graph(snapshot: Snapshot, graph: Graph) -> None:
    _check_preconditions(snapshot, [(graph, None)])


def _check_preconditions(snapshot: Snapshot, uses: list[tuple[Graph, str | None]]) -> None:
    """Each graph comes with the agent that a ticket names as its author, if any."""
    _check_settings_are_on_base(snapshot)
    kinds = {node.kind for graph, _ in uses for node in graph.nodes.values()}
    agents = dict.fromkeys(agent for use in uses for agent in snapshot.world.agents_of(*use))
    required = Requirements(
        snapshot.config,
        lambda: snapshot.base,
        agents.keys,
        checks=bool(kinds & {"check", "ship"}),
        ships="ship" in kinds,
    )
    for precondition in PRECONDITIONS.values():
        for fault in precondition(required):
            raise Refusal(fault)


def uncommitted(snapshot: Snapshot, plan: Plan) -> list[str]:
    """The plan's ticket files that `run` commits first. It never puts a base ahead that may be protected."""
    can_commit = snapshot.world.settings.ship.via == "merge" and not snapshot.config.source.commit
    if not snapshot.world.in_git or plan.complete or not can_commit:
        return []
    board = snapshot.world.board
    epic = [board.tickets[plan.epic]] if plan.epic else []
    sources = {ticket.source for ticket in (*epic, *_descendants(board, plan))}
    return sorted(sources.intersection(snapshot.repo.uncommitted(*snapshot.board_paths)))
