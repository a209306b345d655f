"""What the engine reads but does not own: the settings, the board and the templates."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from ..board.plan import Plan, plan_epic, plan_tickets
from ..board.ticket import Board, Ticket
from ..errors import Refusal
from ..settings import LOCAL, HostSettings, Settings
from ..workflow.graph import Graph
from ..workflow.templates import template_for
from .job_base import JobSettings


def _in_utc(when: float) -> datetime:
    return datetime.fromtimestamp(when, UTC)


@dataclass(frozen=True)
class World:
    settings: Settings
    board: Board
    templates: Mapping[str, Graph | str] = field(default_factory=dict)  # By name: each, or its fault.
    in_git: bool = True  # The board is committed files, so work in progress is not mirrored to it.
    outside_git: frozenset[str] = frozenset()  # The exceptions, where there are several boards.
    base_exists: bool = True  # Without it, neither the board nor `reverted` shows what has landed.
    follows_upstream: bool = False
    uncommitted: frozenset[str] = frozenset()  # Tickets of a board in git that the base does not have.
    reverted: frozenset[str] = frozenset()  # Merge commits that the base has been rid of.
    reverts_read: frozenset[str] = frozenset()  # Merges that `revert` took out before this was read.
    can_confine: bool = False  # A sandbox can start.
    known_agents: frozenset[str] = frozenset()  # Those whose programs are known to work in one.
    unset_variables: tuple[str, ...] = ()  # Named in `sandbox.env`, but not in the environment.
    local_time: Callable[[float], datetime] = _in_utc  # As the operator's clock shows a time.
    _plans: dict[object, Plan] = field(default_factory=dict, init=False, compare=False)

    def keeps_in_git(self, ticket: str) -> bool:
        return self.in_git and ticket not in self.outside_git

    def plan(self, name: str, tickets: tuple[str, ...] | None = None) -> Plan:
        if (name, tickets) not in self._plans:
            pattern = self.settings.id_pattern
            self._plans[name, tickets] = (
                plan_tickets(self.board, tickets, pattern)
                if tickets
                else plan_epic(self.board, name, pattern)
            )
        return self._plans[name, tickets]

    @cached_property
    def host_limits(self) -> dict[str, int]:
        """Each host's `max_agents`. This machine comes first, and has the empty name."""
        if not (hosts := self.settings.hosts):
            return {"": self.settings.max_agents}
        others = {name: host.max_agents for name, host in self.settings.other_hosts.items()}
        return {"": hosts.get(LOCAL, HostSettings()).max_agents, **others}

    @cached_property
    def max_agents(self) -> int:
        """On all hosts together. One that is being drained still finishes its work."""
        if "max_agents" in self.settings.given:
            return self.settings.max_agents
        return max(sum(self.host_limits.values()), 1)

    def confines(self, agents: Iterable[str], *, began_confined: bool | None = None) -> bool:
        """Under "auto" a run goes on as it began, so that a broken sandbox stops it and does not free it."""
        if (use := self.settings.sandbox.use) != "auto":
            return use
        able = self.can_confine if began_confined is None else began_confined
        return able and self.known_agents.issuperset(agents)

    @cached_property
    def job_settings(self) -> JobSettings:
        """For a job that belongs to no run."""
        return JobSettings.of(self.settings, confined=self.confines([self.settings.agent.use]))

    @cached_property
    def checks(self) -> tuple[str, ...] | None:
        return None if self.settings.gates.check is None else tuple(self.settings.gates.check)

    def template(self, name: str) -> Graph:
        found = self.templates.get(name, f"The workflow {name} has not been read yet")
        if isinstance(found, str):
            raise Refusal(found)
        return found

    def agents_of(self, graph: Graph, author: str | None) -> list[str]:
        """`author` is the agent that a ticket names, if any."""
        agents = [
            node.agent
            or (author if node.role == "ticket" else None)
            or self.settings.agent.for_role(node.role)
            for node in graph.nodes.values()
            if node.kind == "agent"
        ]
        return [*agents, fallback] if agents and (fallback := self.settings.agent.fallback) else agents

    def template_name(self, ticket: Ticket) -> str:
        return ticket.template or self.settings.template or template_for(ticket.type)
