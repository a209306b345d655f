"""What the views share: tickets in a grid of equal cells, scrolled to keep the selected one in sight."""

from typing import ClassVar

from textual import events

from wavedeck.supervisor.service.api.views import TicketView

from ..draw.rows import Blocks, LazyLine
from ..draw.spans import Line, beside, fit_block
from .line_view import Clicked, LineView


class TicketList(LineView):
    BESIDE_PANEL_FROM: ClassVar = 190  # The narrowest screen on which the panel stands beside it.
    across = 1
    cell_height = 1

    @property
    def names(self) -> list[str]:
        return self.state.order

    @property
    def page(self) -> int:
        """How many tickets it has room for."""
        return max(1, self.room // self.cell_height) * self.across

    @property
    def first(self) -> int:
        return -(-self.top // self.cell_height) * self.across

    def cell(self, ticket: TicketView, at: int, width: int) -> list[Line]:
        raise NotImplementedError

    def width_beside_panel(self, whole: int) -> int:
        return whole * 5 // 8

    def height_above_panel(self, most: int) -> int:
        return most

    def sideways(self, step: int) -> int:
        """Where in the order a step to the left or right leads."""
        return self.state.index + step * (self.across > 1)

    def grid(self, width: int, head: tuple[LazyLine, ...] = (), foot: tuple[LazyLine, ...] = ()) -> Blocks:
        names, across, snapshot = self.names, self.across, self.state.snapshot

        def row(number: int) -> list[Line]:
            assert snapshot
            cells = []
            for lane, name in enumerate(names[number * across : (number + 1) * across]):
                wide = width * (lane + 1) // across - width * lane // across
                cell = self.cell(snapshot.tickets[name], number * across + lane, wide)
                cells.append(fit_block(cell, wide, self.cell_height) if across > 1 else cell)
            return beside(*cells)

        return Blocks(head=head, foot=foot, count=-(-len(names) // across), each=self.cell_height, draw=row)

    def wanted_top(self) -> int:
        first, down = self.first // self.across, self.page // self.across
        if self.state.selected in self.names:
            row = self.names.index(self.state.selected) // self.across
            first = min(max(first, row - down + 1), row)
        return first * self.cell_height

    def wheel(self, step: int) -> None:
        self.app.post_message(Clicked(("down" if step > 0 else "up",)))

    def on_click(self, event: events.Click) -> None:
        row = (event.y - len(self.rows.head)) // self.cell_height
        at = row * self.across + event.x * self.across // self.container_size.width
        if 0 <= at < min(self.page, len(self.names) - self.first) and "click" not in event.style.meta:
            event.stop()
            self.app.post_message(Clicked(("select", self.names[self.first + at])))
            if event.chain == 2:
                self.app.post_message(Clicked(("attach",)))
