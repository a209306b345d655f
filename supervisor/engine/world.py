"""What the engine reads but does not own: the settings, the board and the templates."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..board.plan import Plan, plan_epic, plan_tickets
from ..board.ticket import Board, Ticket
from ..settings import Settings
from ..workflow.graph import Graph
from ..workflow.templates import template_for


@dataclass(frozen=True)
class World:
    settings: Settings
    board: Board
    template: Callable[[str], Graph]  # Refuses an unknown or invalid one.
    in_git: bool = True  # The board is committed files, so work in progress is not mirrored to it.
    on_base: bool = True  # The board was read with the base checked out, so it shows what has landed.
    follows_upstream: bool = False
    _plans: dict[object, Plan] = field(default_factory=dict, init=False)

    def plan(self, name: str, tickets: tuple[str, ...] | None = None) -> Plan:
        if (name, tickets) not in self._plans:
            pattern = self.settings.id_pattern
            self._plans[name, tickets] = (
                plan_tickets(self.board, tickets, pattern)
                if tickets
                else plan_epic(self.board, name, pattern)
            )
        return self._plans[name, tickets]

    def template_name(self, ticket: Ticket) -> str:
        return ticket.template or self.settings.template or template_for(ticket.type)
