"""What must hold before `run` or `workflow` is taken. Each fault is refused with its fix."""

import shutil
from collections.abc import Iterable, Iterator
from functools import partial

from ...board.plan import Plan
from ...board.ticket import Board, Ticket
from ...errors import Refusal
from ...settings import NO_CHECK
from ...workflow.graph import Graph
from ..storage.snapshot import Snapshot


def descendants(board: Board, plan: Plan) -> Iterator[Ticket]:
    seen: set[str] = set()
    pending = list(plan.tickets)
    while pending:
        ticket = pending.pop()
        if ticket.id not in seen:
            seen.add(ticket.id)
            pending += board.children.get(ticket.id, ())
            yield ticket


def check_plan(snapshot: Snapshot, plan: Plan, *, parked_too: bool = False) -> None:
    world = snapshot.world
    to_do = (t for t in descendants(world.board, plan) if t.is_open and (parked_too or t.status != "backlog"))
    uses = {(world.template_name(t), t.agent): t for t in to_do if t.id not in world.board.children}
    if uses and (why := snapshot.config.tracker.read_only):
        raise Refusal(why)
    for inner in (t for t in descendants(world.board, plan) if t.is_open and t.id in world.board.children):
        if errors := world.plan(inner.id).errors:
            raise Refusal("\n".join(errors))
    if uses and world.in_git and not world.on_base:
        _check_done_on_base(snapshot, plan)
    for (template, agent), ticket in uses.items():
        try:
            graph = world.template(template)
        except Refusal as fault:
            raise Refusal(
                f"{ticket.source or ticket.id}: {fault}" if ticket.template else str(fault)
            ) from None
        check_graph(snapshot, graph, agent)


def _check_done_on_base(snapshot: Snapshot, plan: Plan) -> None:
    """The board is read from the checkout, but tickets start from the base."""
    board, base = snapshot.world.board, snapshot.base.name
    read = partial(snapshot.repo.read, f"refs/heads/{base}")
    for name in {name for t in descendants(board, plan) for name in (t.id, *t.blocked_by)}:
        ticket = board.tickets.get(name)
        if ticket and ticket.status == "done" and snapshot.config.tracker.rewrite(ticket, "done", read):
            raise Refusal(
                f"{name} is done on the branch that is checked out, but not on {base}. "
                f"Merge that branch first, or check out {base}."
            )


def check_graph(snapshot: Snapshot, graph: Graph, author: str | None = None) -> None:
    settings, kinds = snapshot.world.settings, {node.kind for node in graph.nodes.values()}
    if settings.gates.check is None and kinds & {"check", "ship"}:
        raise Refusal(NO_CHECK)
    _need_program(snapshot, "tmux", "Install tmux 3.2 or newer.")
    if not snapshot.repo.succeeds("var", "GIT_COMMITTER_IDENT"):
        raise Refusal("git does not know who you are. Set user.name and user.email with `git config`.")
    if not snapshot.repo("for-each-ref", "--count=1", "refs/heads"):
        raise Refusal(
            "The repository has no commits, so agents would get an empty project. Commit your files first."
        )
    if settings.ship.via == "pr" and "ship" in kinds:
        _need_program(snapshot, "gh", 'Install GitHub\'s gh, or set via = "merge" under [ship].')
        snapshot.base.required_upstream()
    agents = {
        node.agent or (author if node.role == "ticket" else None) or settings.agent.for_role(node.role)
        for node in graph.nodes.values()
        if node.kind == "agent"
    }
    _check_agents(snapshot, agents)


def _check_agents(snapshot: Snapshot, names: Iterable[str]) -> None:
    profiles = snapshot.config.profiles
    for name in names:
        if name not in profiles or not profiles[name].command:
            known = ", ".join(sorted(known for known, profile in profiles.items() if profile.command))
            raise Refusal(
                f"No command is known for the agent {name}. Use one of {known}, or add [agents.{name}]."
            )
        fix = "Install it, or choose another agent under [agent] in .wavedeck/config.toml."
        _need_program(snapshot, profiles[name].command[0], fix)


def _need_program(snapshot: Snapshot, program: str, fix: str) -> None:
    located = str(snapshot.repo.folder / program) if "/" in program else program
    if not shutil.which(located, path=snapshot.environment.values.get("PATH")):
        raise Refusal(f"The program {program} was not found, or cannot be run. {fix}")


def uncommitted(snapshot: Snapshot, plan: Plan) -> list[str]:
    """The plan's ticket files that the base does not hold as they are."""
    if not snapshot.world.in_git or plan.complete:
        return []
    board = snapshot.world.board
    epic = [board.tickets[plan.epic]] if plan.epic else []
    sources = {ticket.source for ticket in (*epic, *descendants(board, plan))}
    return sorted(sources.intersection(snapshot.repo.uncommitted(*snapshot.board_paths)))
