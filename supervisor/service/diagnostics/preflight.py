"""Checks a plan or a graph before `run` or `workflow` is taken. Each fault is refused with its fix."""

from collections.abc import Mapping

from ...agents.command_line import check_model
from ...board.plan import Plan
from ...board.ticket import Board, Ticket
from ...digraph import reachable
from ...engine.ship_names import branch_name
from ...engine.state import State
from ...errors import Refusal
from ...workflow.graph import Graph
from ..api.views import SandboxView
from ..storage.snapshot import Snapshot
from .host_outlook import across_hosts
from .preconditions import PRECONDITIONS, Requirements
from .sandbox_outlook import (
    NOTHING_STARTS,
    asking_faults,
    login_faults,
    require_sandbox,
    sandbox_view,
    which_confined,
)


def _descendants(board: Board, plan: Plan) -> list[Ticket]:
    names = reachable((t.id for t in plan.tickets), lambda name: (t.id for t in board.children.get(name, ())))
    return [board.tickets[name] for name in names]


def begun(state: State) -> dict[str, bool]:
    """Whether each run that is under way is confined."""
    return {name: run.confined for name, run in state.runs.items() if run.prepared or run.confined}


def check_plan(
    snapshot: Snapshot, plan: Plan, began: Mapping[str, bool], *, parked_too: bool = False
) -> SandboxView:
    world = snapshot.world
    tickets = _descendants(world.board, plan)
    leaves = [t for t in tickets if t.is_open and t.id not in world.board.children]
    to_do = (t for t in leaves if parked_too or t.status != "backlog")
    uses = {(world.template_name(t), t.agent, began.get(t.id)): t for t in to_do}
    for tracker in {snapshot.config.tracker.owner(t) for t in tickets if t.is_open} if uses else ():
        if why := tracker.read_only:
            raise Refusal(why)
    for inner in (t for t in tickets if t.is_open and t.id in world.board.children):
        if errors := world.plan(inner.id).errors:
            raise Refusal("\n".join(errors))
    _check_branches(snapshot, [t for t in leaves if t.id not in began])
    for ticket in (t for t in leaves if t.model):
        if profile := snapshot.config.profiles.get(ticket.agent or world.settings.agent.use):
            try:
                check_model(profile, ticket.model)
            except Refusal as fault:
                raise Refusal(f"{ticket.source or ticket.id}: {fault}") from None
    graphs = []
    for (template, agent, confined), ticket in uses.items():
        try:
            graphs.append((snapshot.config.template(template), agent, confined))
        except Refusal as fault:
            raise Refusal(
                f"{ticket.source or ticket.id}: {fault}" if ticket.template else str(fault)
            ) from None
    return _check_preconditions(snapshot, graphs, began) if graphs else NOTHING_STARTS


def _check_branches(snapshot: Snapshot, tickets: list[Ticket]) -> None:
    template, taken = snapshot.world.settings.ship.branch, dict[str, str]()
    for ticket in tickets if template is not None else ():
        name = branch_name(template, ticket, snapshot.base.name)
        if (other := taken.setdefault(name.casefold(), ticket.id)) != ticket.id:
            raise Refusal(
                f"{other} and {ticket.id} would share the branch {name}. Put {{{{ id }}}} in ship.branch."
            )


def _check_settings_are_on_base(snapshot: Snapshot) -> None:
    """With the defaults, new work would be checked and shipped in ways that the operator did not choose."""
    if not snapshot.pinned and snapshot.config.unused_file:
        base = snapshot.base.name
        raise Refusal(
            f"{snapshot.config.source.why_not_checkout}. Its .wavedeck/config.toml is not used, since "
            f"{base} has none. Commit the file on {base}, or set `base` in it to the branch that has it."
        )


def check_graph(
    snapshot: Snapshot, graph: Graph, began: Mapping[str, bool], author: str | None = None
) -> SandboxView:
    return _check_preconditions(snapshot, [(graph, author, None)], began)


def check_author(snapshot: Snapshot, graph: Graph, agent: str, model: str | None, began: bool | None) -> None:
    """For one that the operator names with `retry`."""
    _check_preconditions(snapshot, [(graph, agent, began)], {})
    if profile := snapshot.config.profiles.get(agent):
        check_model(profile, model)


def _check_preconditions(
    snapshot: Snapshot, uses: list[tuple[Graph, str | None, bool | None]], began: Mapping[str, bool]
) -> SandboxView:
    """Each graph comes with the agent that a ticket names as its author, and how its run began, if at all."""
    _check_settings_are_on_base(snapshot)
    config, kinds = snapshot.config, [{node.kind for node in graph.nodes.values()} for graph, *_ in uses]
    gated = [bool(each & {"check", "ship"}) for each in kinds]
    crews = [(snapshot.world.agents_of(graph, author), confined) for graph, author, confined in uses]
    agents = dict.fromkeys(agent for crew, _ in crews for agent in crew)
    required = Requirements(
        config,
        lambda: snapshot.base,
        agents.keys,
        checks=any(gated),
        ships=any("ship" in each for each in kinds),
    )
    for precondition in PRECONDITIONS.values():
        for fault in precondition(required):
            raise Refusal(fault)
    require_sandbox(config, began_confined=any(began.values()))  # What was put down goes on too.
    lacks_sandbox = config.written.hosts and config.written.sandbox.use is True and not config.can_confine
    if config.written.other_hosts and (lacks_sandbox or not snapshot.world.host_limits[""]):
        return across_hosts(snapshot.world, crews, NOTHING_STARTS)
    confined = which_confined(config, snapshot.world, crews)
    inside = (agent for (crew, _), on in zip(crews, confined, strict=True) if on for agent in crew)
    outside = (agent for (crew, _), on in zip(crews, confined, strict=True) if not on for agent in crew)
    for fault in (*login_faults(config, inside), *asking_faults(config, outside)):
        raise Refusal(fault)
    return across_hosts(snapshot.world, crews, sandbox_view(config, crews, confined, gated))


def uncommitted(snapshot: Snapshot, plan: Plan) -> list[str]:
    """The plan's ticket files that `run` commits first. It never puts a base ahead that may be protected."""
    can_commit = snapshot.world.settings.ship.via == "merge" and not snapshot.config.source.commit
    if not snapshot.world.in_git or plan.complete or not can_commit:
        return []
    board = snapshot.world.board
    epic = [board.tickets[plan.epic]] if plan.epic and plan.epic in board.tickets else []
    tickets = [*epic, *_descendants(board, plan)]
    sources = {ticket.source for ticket in tickets}
    files = sources.intersection(snapshot.repo.uncommitted(*snapshot.board_paths))
    # A list's specs go with it, or its agents would read older ones.
    owners = filter(None, (board.tickets.get(name) for name in {ticket.epic or "" for ticket in tickets}))
    attached = [path for owner in owners for path in owner.attachments if not path.startswith("/")]
    specs = snapshot.repo.uncommitted(*attached) if attached else ()
    return sorted(files.union(name for name in specs if name.endswith(".md")))
