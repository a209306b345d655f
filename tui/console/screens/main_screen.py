"""The main screen: header, view, panel and footer, and how they share the room."""

import asyncio
from contextlib import suppress

from textual.app import ComposeResult
from textual.containers import Container
from textual.geometry import Size
from textual.screen import Screen

from ..state.view_state import ViewState
from ..widgets.board import CardBoard
from ..widgets.empty_view import SMALLEST, EmptyView
from ..widgets.footer import KeyBar, NoticeLine
from ..widgets.header import Banners, RunHeader
from ..widgets.inbox import Inbox
from ..widgets.line_view import Shifted
from ..widgets.panel import Panel
from ..widgets.ticket_list import TicketList
from ..widgets.wall import Wall
from ..widgets.waves import Waves

LEAST_BODY, LEAST_VIEW = 6, 5
LONGEST_PAINT = 2.0


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self.state, self._board, self._wall = state, CardBoard(state), Wall(state)
        self.views: dict[str, CardBoard | TicketList] = {
            "board": self._board,
            "waves": Waves(state),
            "inbox": Inbox(state),
            "wall": self._wall,
        }
        self.panel, self._empty = Panel(state), EmptyView(state)
        for part in (*self.views.values(), self.panel):
            part.display = False
        self._header, self._banners = RunHeader(state, self.views), Banners(state)
        self._body = Container(*self.views.values(), self.panel, self._empty, id="body")
        self._notice, self._keys = NoticeLine(state), KeyBar(state)
        self._shape: object = None
        self._is_settled = True

    def compose(self) -> ComposeResult:
        yield from (self._header, self._banners, self._body, self._notice, self._keys)

    def on_resize(self) -> None:
        self.app.post_message(Shifted())

    @property
    def view(self) -> CardBoard | TicketList:
        return self.views[self.state.view]

    @property
    def shows_need(self) -> bool:
        return self.panel.display and self.panel.pager.shows_need

    def panes_in_view(self) -> tuple[str, ...]:
        wall = self._wall
        names = wall.names[wall.first : wall.first + wall.page] if wall.display else []
        if self.panel.display and self.panel.pager.shows_pane and self.state.selected not in names:
            names.append(self.state.selected)
        return tuple(names)

    async def settle(self, painted: bool) -> None:
        """A key typed ahead waits for the layout that the last one asked for, and an order for the paint."""
        if painted or not self._is_settled:
            self._is_settled = True
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wait_for_refresh(), LONGEST_PAINT)

    def show(self) -> None:
        width, height = self.app.size
        self._header.show()
        self._keys.show()
        gap = height >= 30
        self._body.styles.margin = (gap, 0, 0, 0)
        room = height - 3 - gap - self._notice.fit_within(width, 4)
        room -= self._banners.fit_within(width, room - LEAST_BODY)
        shape = self._show_body(Size(width, room))
        if shape != self._shape:
            self._shape, self._is_settled = shape, False
            self.refresh(layout=True, repaint=False)

    def show_fetched(self) -> None:
        """Only these parts show more than the status."""
        if self._wall.display:
            self._wall.show()
        if self.panel.display:
            self.panel.show_contents()
        if self.state.enlarged:
            self._keys.show()

    def _show_body(self, room: Size) -> object:
        """Returns what decides the layout."""
        state, view, (width, height) = self.state, self.view, self.app.size
        ticket = state.ticket if width >= SMALLEST[0] and height >= SMALLEST[1] else None
        has_view = bool(ticket) and not state.enlarged
        has_panel = bool(ticket) and (
            state.enlarged or (state.view not in state.hidden and room.height >= 12)
        )
        for each in self.views.values():
            each.display = has_view and each is view
        self.panel.display, self._empty.display = has_panel, not ticket
        if not ticket:
            self._empty.show()
            return None
        is_beside = width >= view.BESIDE_PANEL_FROM
        self._body.set_class(is_beside, "-beside")
        own, rest = self._split(room, is_beside) if has_view and has_panel else (room, room)
        columns = self._board.arrange_columns(own.width) if self._board.display else ()
        if has_view:
            view.styles.width, view.styles.height = own
            view.show()
        if has_panel:
            self.panel.show_within(rest)
        return state.view, has_view, has_panel, own, columns, self.panel.least_height(rest.width)

    def _split(self, room: Size, is_beside: bool) -> tuple[Size, Size]:
        if is_beside:
            width = self.view.width_beside_panel(room.width)
            return room.with_width(width), room - (width, 0)
        usual = room.height * 3 // 5 + (room.height < 24)
        most = min(usual, max(LEAST_VIEW, room.height - self.panel.least_height(room.width)))
        height = self.view.height_above_panel(most)
        return room.with_height(height), room - (0, height)
