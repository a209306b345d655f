"""The inbox: what waits on a person in any epic, that which holds up the most work first."""

from wavedeck.supervisor.service.api.views import TicketView

from ..draw.fragments import cursor, gist_of, holds_up, label_of, name_of
from ..draw.labels import waited
from ..draw.rows import Rows
from ..draw.spans import Line, fit, gap, span, spread, under
from .ticket_list import TicketList


class Inbox(TicketList):
    BESIDE_PANEL_FROM = 110

    def width_beside_panel(self, whole: int) -> int:
        return min(56, whole // 3)

    def height_above_panel(self, most: int) -> int:
        return min(len(self.names) + 1, most // 2 + 1)

    def adjust(self, width: int, height: int) -> None:
        self.cell_height = 4 if height > len(self.names) + 1 and height >= 12 else 1

    def make_rows(self, width: int, height: int) -> Rows:
        place = [span(f"{self.state.index + 1:,}/{len(self.names):,} ", "muted")]
        return self.grid(width, head=(spread([span(" ◆ NEEDS YOU", "bold attention")], place, width),))

    def cell(self, ticket: TicketView, at: int, width: int) -> list[Line]:
        state, selected = self.state, ticket["id"] == self.state.selected
        assert state.snapshot
        kind = fit([label_of(state, ticket).drawn("bold")], 13)
        clock = span(f" {waited(ticket, state.now):>3} ", "muted")
        stake = span(f" {holds_up(ticket)} ", "muted")
        afar = [span(" another epic ·", "ready")] if ticket["id"] in state.snapshot.elsewhere else []
        title = [*name_of(state, ticket), *afar, span(f" {ticket['title']}")]
        if self.cell_height > 1:
            rows = [spread(kind, [stake, clock], width - 2), title, [span(gist_of(ticket), "muted")]]
        else:
            rows = [spread([*kind, *title], [stake, clock] if width >= 76 else [clock], width - 2)]
        lines = [
            under(fit([cursor(selected), gap(1), *row], width), "on selection" * selected) for row in rows
        ]
        return [*lines, []][: self.cell_height]
