"""The panel: everything about the selected ticket."""

from textual.color import Color
from textual.containers import Vertical
from textual.geometry import Size
from textual.widget import Widget

from wavedeck.supervisor.service.api.views import TicketView

from ..draw.fragments import DOT, BoxEdge, badge, clearing_hints, exposure, hints, label_of, name_of
from ..draw.pages import decision_page
from ..draw.spans import Line, gap, join, span
from ..state.view_state import TABS, ViewState
from .action_tabs import ActionTab, ActionTabs
from .facts import Facts
from .line_view import as_content
from .pager import Pager

WIDE_FROM, BESIDE_PAGE = 114, 41  # In a wide panel, the facts take this much of the page's width.
AROUND_PAGE = 3  # The border and the tabs.


class Panel(Widget):
    def __init__(self, state: ViewState) -> None:
        self.state, self.facts, self.pager = state, Facts(state), Pager(state)
        self._tabs = ActionTabs(*(ActionTab(tab.capitalize(), "tab", tab) for tab in TABS), id="tabs")
        self._edges: object = None
        self._border_width, self._has_milestone = 0, False
        super().__init__(self.facts, Vertical(self._tabs, self.pager))

    def least_height(self, width: int) -> int:
        """A dialog is shown whole, with its options, before anything else gets room."""
        ticket = self.state.ticket
        if not (
            ticket and ticket["needs"] and ticket["needs"]["kind"] == "dialog" and self.state.tab == "now"
        ):
            return AROUND_PAGE + 4
        page = decision_page(ticket, None, None, width - 4 - BESIDE_PAGE * (width >= WIDE_FROM))
        return AROUND_PAGE + max(4, page.height + len(page.foot))

    def show_within(self, size: Size) -> None:
        wide = self.facts.is_column = size.width >= WIDE_FROM
        spare = size.height - self.least_height(size.width)
        trails = (
            0 if wide else max(0, min(2 + bool(self.state.ticket and self.state.ticket["moment"]), spare - 2))
        )
        self.set_class(wide, "-wide")
        self.facts.display = wide or bool(trails)
        self.facts.styles.height = "1fr" if wide else trails + 1
        self._tabs.styles.height = 1 + (size.height >= 14 and spare > trails + 1)
        self._tabs.choose(self.state.tab)
        self._border_width, self._has_milestone = size.width, wide or trails > 1
        self.show_contents()

    def show_contents(self) -> None:
        self.facts.show()
        self.pager.show()
        if ticket := self.state.ticket:
            self._label_border(ticket, self._border_width)

    def _label_border(self, ticket: TicketView, width: int) -> None:
        state, label, moment = self.state, label_of(self.state, ticket), ticket["moment"]
        style = label.style if ticket["needs"] else "border"
        title = [*name_of(state, ticket), span(f"  {ticket['title']}", "bold text")]
        top = BoxEdge(title, join([exposure(state, ticket), badge(state, ticket, label)], DOT))
        keys, aside = clearing_hints(state, ticket), []
        if moment and not self._has_milestone and not keys:
            aside = [span(f"{moment['name']}: {moment['steps'][moment['current']]}", "ready")]
        bottom = BoxEdge(keys or hints(state, ["attach"]), join([aside, self._more()], gap(2)))
        if (edges := (top, bottom, width, style, state.theme)) != self._edges:
            self._edges = edges
            self.styles.border = ("round", Color.parse(state.theme.css[style]))
            self.border_title = as_content(state, top.for_border(width, "─", style))
            self.styles.border_subtitle_align = "left" if bottom.left else "right"
            self.border_subtitle = as_content(state, bottom.for_border(width, "─", style))

    def _more(self) -> Line:
        below, above = self.pager.below, self.pager.top
        action = ("" if self.state.enlarged else "scroll_") + ("down" if below else "up")
        words = span(f"↓ {below:,} more " if below else f"↑ {above:,} more ", "muted", (action,))
        return [words, span(self.state.keys.first(action), "bold accent")] if below or above else []
