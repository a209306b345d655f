"""The part of the panel that scrolls: the page of the tab that is open."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wavedeck.supervisor.service.api.views import has_screen

from ..draw import pages
from ..draw.pages import Page
from ..draw.pane_lines import screen_lines
from ..draw.rows import Rows
from ..draw.spans import span, wrap
from ..feed import off_thread
from ..state.view_state import ViewState, what_it_asks
from .line_view import LineView, Shifted

SMALLEST_SCREEN = 12
LONG_TEXT, LONG_DIFF = 3_000, 1_000  # More Markdown or rows are laid out off the interface's thread.
Recipe = tuple[Callable[..., Page], tuple[Any, ...]]


class Pager(LineView):
    def __init__(self, state: ViewState) -> None:
        super().__init__(state)
        self.page: Page | None = None
        self._subject: tuple[str, ...] = ()
        self._recipe: Recipe | None = None
        self._is_making = False
        self._is_at_start = True  # A thread that is read to its end follows new events.

    @property
    def shows_need(self) -> bool:
        """The thing to decide is in view: of a dialog, its last line too."""
        is_current = self._subject == self._current_subject() and self.state.shown_tab == "now"
        return bool(is_current and self.page and self.top + self.room >= self.page.must_read)

    @property
    def shows_pane(self) -> bool:
        return self._room_for_pane(self.container_size.height) > 0

    def adjust(self, width: int, height: int) -> None:
        if (subject := self._current_subject()) != self._subject:
            self._subject, self._recipe, self.page, self._is_at_start = subject, None, None, True
        if self.state.ticket and self.state.shown_tab != "screen":
            self._turn_page(width)

    def make_rows(self, width: int, height: int) -> Rows:
        state, page, room = self.state, self.page, self._room_for_pane(height)
        if not state.ticket:
            return Rows()
        pane = screen_lines(state.screens.get(state.selected, ""), width, room) if room else []
        if state.shown_tab == "screen":
            return Rows.of(pane if room else wrap("It has no pane.", width, "muted"))
        if not page:
            return Rows.of(wrap(state.own_details.trouble, width, "muted") or [[span("…", "muted")]])
        if len(page.foot) > height // 2:
            return Rows([*page.lines, *page.foot])
        return replace(page, foot=[*page.foot, [], *pane]) if room else page

    def _room_for_pane(self, height: int) -> int:
        """The rows that its agent's screen gets: all on that tab, and what a short decision leaves."""
        state, ticket, page = self.state, self.state.ticket, self.page
        if not (ticket and has_screen(ticket)):
            return 0
        if state.shown_tab == "screen":
            return height
        if not page or state.shown_tab != "now" or state.wants_diff or len(page.foot) > height // 2:
            return 0
        spare = height - page.height - len(page.foot) - 1
        return spare if spare >= SMALLEST_SCREEN else 0

    def wanted_top(self) -> int:
        return self._start if self._is_at_start else self.top

    def scroll_by(self, rows: int) -> None:
        super().scroll_by(rows)
        self._is_at_start = self.top == self._start

    def turn_file(self, step: int) -> None:
        distances = [row - self.top for row in (self.page.files if self.page else ())]
        self.scroll_by(min((rows for rows in distances if rows * step > 0), key=abs, default=0))

    @property
    def _start(self) -> int:
        return max(0, self.rows.height - self.room) if self.page and self.page.opens_at_end else 0

    def _current_subject(self) -> tuple[str, ...]:
        ticket, tab = self.state.ticket, self.state.shown_tab
        return (tab, *(what_it_asks(ticket) if ticket and tab == "now" else [self.state.selected]))

    def _turn_page(self, width: int) -> None:
        ticket, tab, (_, detail, diff, _) = self.state.ticket, self.state.shown_tab, self.state.own_details
        texts: list[str] = []
        recipe: Recipe
        if tab == "now" and ticket and (need := ticket["needs"]):
            recipe = pages.decision_page, (ticket, detail, diff, width)
            texts = [need["detail"], detail["outputs"].get("findings", "") if detail else ""]
        elif tab == "diff" and diff:
            recipe = pages.diff_page, (diff, width)
        elif tab != "diff" and detail:
            recipe = pages.DETAIL_PAGES[tab], (detail, width)
            texts = [detail["text"], *detail["outputs"].values()] if tab == "task" else []
        else:
            return
        if recipe == self._recipe:
            return
        rows = sum(len(file.rows) for file in diff.files) if diff and diff in recipe[1] else 0
        if sum(map(len, texts)) <= LONG_TEXT and rows <= LONG_DIFF:
            self._recipe, self.page = recipe, recipe[0](*recipe[1])
        elif not self._is_making:
            self._recipe, self._is_making = recipe, True
            self.run_worker(self._make_aside(recipe))

    async def _make_aside(self, recipe: Recipe) -> None:
        page = await off_thread(recipe[0], *recipe[1])
        self._is_making = False
        if recipe is self._recipe:
            self.page = page
        self.app.post_message(Shifted())
