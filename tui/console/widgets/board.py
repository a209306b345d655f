"""The board: tickets as cards, in columns by phase."""

from functools import partial

from textual.widget import Widget

from wavedeck.supervisor.service.api.views import TicketView

from ..draw.cost_lines import card_cost
from ..draw.fragments import (
    DOT,
    FLAKY,
    BoxEdge,
    card,
    exposure,
    gist_of,
    host_tag,
    label_of,
    name_of,
    open_blockers,
    short_id,
)
from ..draw.labels import COLUMNS, step_of, unusual_priority, waited
from ..draw.rows import Rows
from ..draw.spans import Line, clip, fit_block, fold, gap, join, measure, span, spread
from ..state.status_index import COLUMN_OF, Column
from ..state.view_state import ViewState
from .ticket_list import TicketList

NARROWEST, EMPTY_WIDTH, LANE_WIDTH = 19, 16, 26
BY_WORTH: tuple[Column, ...] = ("needs", "working", "todo", "landing", "done")


def _card_height(column_height: int) -> int:
    return 5 if column_height >= 16 else 4


class CardColumn(TicketList):
    def __init__(self, state: ViewState, column: Column) -> None:
        super().__init__(state)
        self.column = column

    @property
    def names(self) -> list[str]:
        return self.state.listing.columns[self.column]

    def adjust(self, width: int, height: int) -> None:
        is_alone = len(self.names) == len(self.state.listing.order["board"])
        self.across = max(1, width // LANE_WIDTH) if is_alone else 1
        self.cell_height = _card_height(height)

    def make_rows(self, width: int, height: int) -> Rows:
        return self.grid(width, head=(partial(self._heading, width),))

    def cell(self, ticket: TicketView, at: int, width: int) -> list[Line]:
        return _ticket_card(self.state, ticket, width, self.cell_height - 3)

    def _heading(self, width: int) -> Line:
        label, total = COLUMNS[self.column], len(self.names)
        hidden = (("↑", self.first), ("↓", total - self.first - self.page))
        more = "".join(f"{arrow}{number:,} " for arrow, number in hidden if number > 0)
        name = span(f"{label.glyph} {label.word.upper()}", f"bold {label.style}" if total else "muted")
        return spread([gap(1), name, span(f" {total:,} ", "muted")], [span(more, "muted")], width)


class CardBoard(Widget):
    """It moves and shares the screen as a `TicketList` does."""

    BESIDE_PANEL_FROM = TicketList.BESIDE_PANEL_FROM

    def __init__(self, state: ViewState) -> None:
        self.state, self.columns = state, [CardColumn(state, name) for name in COLUMNS]
        super().__init__(*self.columns)

    @property
    def home(self) -> CardColumn:
        return next((each for each in self.columns if self.state.selected in each.names), self.columns[0])

    @property
    def across(self) -> int:
        return self.home.across

    @property
    def page(self) -> int:
        return self.home.page

    def width_beside_panel(self, whole: int) -> int:
        return self.home.width_beside_panel(whole)

    def height_above_panel(self, most: int) -> int:
        """Whole cards."""
        each, tallest = _card_height(most), max(3, *(len(column.names) for column in self.columns))
        return max(1, min((most - 1) // each, tallest)) * each + 1

    def sideways(self, step: int) -> int:
        home, filled = self.home, [column for column in self.columns if column.names]
        if home not in filled or not 0 <= (at := filled.index(home) + step) < len(filled):
            return home.sideways(step)
        other = filled[at]
        row = home.names.index(self.state.selected) - home.first + other.first
        return self.state.order.index(other.names[max(0, min(row, len(other.names) - 1))])

    def arrange_columns(self, width: int) -> tuple[Column, ...]:
        """Empty columns keep a slim place while that costs little. In less room, those that say least go."""
        filled = [name for name in BY_WORTH if self.state.listing.columns[name]]
        home = self.home.column
        kept = sorted(filled, key=lambda name: name != home)[: max(1, width // NARROWEST)]
        slim = EMPTY_WIDTH * (len(COLUMNS) - len(filled))
        keeps_empty = len(filled) > 1 and slim <= min(width // 4, width - len(filled) * LANE_WIDTH)
        for each in self.columns:
            each.display = each.column in kept or (keeps_empty and not each.names)
            has_spare = each.column == "needs" and width - len(kept) * NARROWEST >= 10
            each.styles.width = ("4fr" if has_spare else "3fr") if each.names else EMPTY_WIDTH
        return tuple(sorted(kept))

    def show(self) -> None:
        for column in self.columns:
            if column.display:
                column.show()


def _ticket_card(state: ViewState, ticket: TicketView, width: int, rows: int) -> list[Line]:
    label, selected, need = label_of(state, ticket), ticket["id"] == state.selected, ticket["needs"]
    quiet = COLUMN_OF[ticket["phase"]] in ("todo", "done") and not need and not selected
    style = "muted" if quiet else "text"
    is_dialog = bool(need and need["kind"] == "dialog")  # What it asks matters more than its title.
    title, title_rows = fold([span(ticket["title"][:200], style)], width - 4), rows - is_dialog
    if len(title) > title_rows > 0:
        rest = " ".join("".join(part.text for part in row).strip() for row in title[title_rows - 1 :])
        title[title_rows - 1] = clip([span(rest, style)], width - 4)
    gist = [span(gist_of(ticket) or _progress(state, ticket), "attention" if is_dialog else "italic muted")]
    status = [label.drawn("bold" if need else "")]
    if (aside := _aside(state, ticket)) and width - 7 - status[0].width >= min(len(aside), 10):
        status += [DOT, span(aside, "muted")]
    clock, priority = waited(ticket, state.now), unusual_priority(ticket)
    corner = [span(clock, "muted")] if clock else [span(priority, "ready")] if priority else []
    top = BoxEdge(name_of(state, ticket, width - 4 - (measure(corner) + 2) * bool(corner)), corner)
    bottom = BoxEdge(
        _footnote(state, ticket, width - 4), [FLAKY] if ticket["flaky"] else exposure(state, ticket)
    )
    if ticket["host"] and COLUMN_OF[ticket["phase"]] != "done":
        room = width - 6 - measure(bottom.left) - measure(bottom.right) - bool(bottom.right)
        bottom = bottom._replace(
            right=join([clip(host_tag(ticket), room) if room > 3 else [], bottom.right], gap(1))
        )
    with_cost = join([bottom.right, cost := card_cost(ticket)], gap(1))
    if measure(bottom.left) + 2 * bool(bottom.left) + measure(with_cost) + 4 <= width:
        bottom = bottom._replace(right=with_cost)
    elif cost and status[0].width + measure(cost) + 5 <= width:
        status = spread(status if measure(status + cost) + 5 <= width else status[:1], cost, width - 4)
    body = [*fit_block([*title[:title_rows], gist], width - 4, rows), status]
    return card(body, width, label, top, bottom, selected)


def _progress(state: ViewState, ticket: TicketView) -> str:
    """For the line that a short title leaves free."""
    if moment := ticket["moment"]:
        return moment["steps"][moment["current"]]
    return "" if open_blockers(state, ticket) else ticket["reason"] or ""


def _footnote(state: ViewState, ticket: TicketView, room: int) -> Line:
    if (need := ticket["needs"]) and need["holds_up"]:
        return [span(f"holds up {need['holds_up']:,}", "muted")]
    if moment := ticket["moment"]:
        return [span(f"{moment['name']} {moment['current'] + 1}/{len(moment['steps'])}", "ready")]
    if COLUMN_OF[ticket["phase"]] == "todo" and (blockers := open_blockers(state, ticket)):
        others = f" +{len(blockers) - 1}" if blockers[1:] else ""
        return [span(f"after {short_id(blockers[0], room - len(others) - 6)}{others}", "muted")]
    return []


def _aside(state: ViewState, ticket: TicketView) -> str:
    assert state.snapshot
    column = COLUMN_OF[ticket["phase"]]
    if column == "todo":
        return f"wave {ticket['wave']}" if ticket["wave"] else ""
    if place := state.snapshot.places.get(ticket["id"]):
        return f"#{place} in line"
    return (ticket["commit"] or "")[:7] if column in ("landing", "done") else step_of(ticket)
