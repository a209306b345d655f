"""The wall: a grid of the agents' screens."""

import math

from wavedeck.supervisor.service.api.views import TicketView

from ..draw.fragments import DOT, BoxEdge, badge, card, clearing_hints, host_tag, label_of, name_of
from ..draw.labels import agent_label, need_label, step_of
from ..draw.pane_lines import screen_lines
from ..draw.rows import Rows
from ..draw.spans import Line, gap, join, span
from .ticket_list import TicketList

NARROWEST, SHORTEST = 40, 9


class Wall(TicketList):
    def adjust(self, width: int, height: int) -> None:
        count, most_down = max(1, len(self.names)), max(1, height // SHORTEST)
        wanted = max(math.ceil(count / most_down), min(width // 64, math.ceil(math.sqrt(count))))
        self.across = max(1, min(wanted, width // NARROWEST))
        self.cell_height = max(3, height // min(math.ceil(count / self.across), most_down))

    def make_rows(self, width: int, height: int) -> Rows:
        return self.grid(width)

    def cell(self, ticket: TicketView, at: int, width: int) -> list[Line]:
        state, agent = self.state, ticket["agent"]
        assert agent
        label = need_label(ticket) or agent_label(ticket) or label_of(state, ticket)
        selected = ticket["id"] == state.selected
        title = [*name_of(state, ticket), span(f" {ticket['title']}", "text")]
        who = [span(agent["name"], "muted"), DOT, span(step_of(ticket) or agent["role"], "muted")]
        who = join([who, host_tag(ticket)], gap(1))
        place = [span(f"{at + 1}/{len(self.names)}", "muted")] if len(self.names) > self.page else []
        bottom = BoxEdge((selected and clearing_hints(state, ticket)) or who, place)
        body = screen_lines(state.screens.get(ticket["id"], ""), width - 4, self.cell_height - 2)
        return card(body, width, label, BoxEdge(title, badge(state, ticket, label)), bottom, selected)
