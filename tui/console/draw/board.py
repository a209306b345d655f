"""The board: tickets as cards, in columns by phase."""

from wavedeck.supervisor.service.api.views import TicketView

from ..state.status_index import COLUMN_OF, Column
from ..state.view_state import ViewState
from .fragments import DOT, FLAKY, label_of, name_of, open_blockers
from .labels import COLUMNS, waited
from .spans import (
    BoxEdge,
    Line,
    beside,
    box,
    clip,
    fit_block,
    fold,
    gap,
    keep_in_view,
    span,
    spread,
    under,
    wrap,
)

NARROWEST = 19
WHEN_EMPTY: dict[Column, str] = {
    "todo": "Nothing is left to start",
    "working": "No agent is at work",
    "needs": "Nothing needs you",
    "landing": "Nothing is merging",
    "done": "Nothing is done yet",
}


def board(state: ViewState, width: int, height: int) -> list[Line]:
    names = _shown(state, max(1, width // NARROWEST))
    title_rows = 2 if width // len(names) < 36 and height >= 16 else 1
    state.layout.page = max(1, (height - 1) // (3 + title_rows))
    ends = [width * at // len(names) for at in range(len(names) + 1)]
    return beside(
        *(_column(state, name, ends[at + 1] - ends[at], height, title_rows) for at, name in enumerate(names))
    )


def _shown(state: ViewState, room: int) -> list[Column]:
    """With too little room, empty columns go first, and then those that say least. The header counts all."""
    columns, ticket = state.listing.columns, state.ticket
    home = ticket and ("needs" if ticket["needs"] else COLUMN_OF[ticket["phase"]])
    by_worth: list[Column] = ["needs", "working", "todo", "landing", "done"]
    kept = sorted(by_worth, key=lambda name: (name != home, not columns[name]))[:room]
    return [name for name in COLUMNS if name in kept]


def _column(state: ViewState, name: Column, width: int, height: int, title_rows: int) -> list[Line]:
    cards, label, visible = state.listing.columns[name], COLUMNS[name], state.layout.page
    row = state.index
    for other, earlier in state.listing.columns.items():
        if other == name:
            break
        row -= len(earlier)
    top = state.tops[name]
    top = state.tops[name] = keep_in_view(top, row if 0 <= row < len(cards) else top, visible, len(cards))
    below = max(0, len(cards) - top - visible)
    more = " ".join(f"{arrow}{number:,}" for arrow, number in (("↑", top), ("↓", below)) if number)
    style = f"bold {label.style}" if cards else "muted"
    title = [gap(1), span(f"{label.glyph} {label.word.upper()}", style), span(f" {len(cards):,} ", "muted")]
    lines = [spread(title, [span(more, "muted"), gap(1)], width)]
    for ticket in cards[top : top + visible]:
        lines += _card(state, ticket, width, title_rows)
    if not cards and not state.query:
        lines += [[], *([gap(3), *row] for row in wrap(WHEN_EMPTY[name], width - 5, "italic muted"))]
    return fit_block(lines, width, height)


def _card(state: ViewState, ticket: TicketView, width: int, title_rows: int) -> list[Line]:
    label, selected = label_of(state, ticket), ticket["id"] == state.selected
    quiet = COLUMN_OF[ticket["phase"]] in ("todo", "done") and not ticket["needs"] and not selected
    title = fold([span(ticket["title"][:200], "muted" if quiet else "text")], width - 4)
    if len(title) > title_rows:
        rest = " ".join("".join(part.text for part in row).strip() for row in title[title_rows - 1 :])
        title[title_rows - 1] = clip([span(rest, title[0][0].style)], width - 4)
    badge = [label.drawn("bold" if ticket["needs"] else "")]
    if (aside := _aside(state, ticket)) and width - 7 - badge[0].width >= min(len(aside), 10):
        badge += [DOT, span(aside, "muted")]
    body = [*fit_block([*title, [span(_gist(state, ticket), "italic muted")]], width - 4, title_rows), badge]
    style = "accent" if selected else label.style if label.style in ("attention", "error") else "border"
    clock = waited(ticket, state.now)
    top = BoxEdge(name_of(state, ticket), [span(clock, "muted")] if clock else [])
    bottom = BoxEdge(_footnote(state, ticket), [FLAKY] if ticket["flaky"] else [])
    click = ("select", ticket["id"])
    return [under(line, "", click) for line in box(body, width, style, top, bottom, heavy=selected)]


def _gist(state: ViewState, ticket: TicketView) -> str:
    """For the line that a short title leaves free."""
    if need := ticket["needs"]:
        return (
            need["reason"].removeprefix(f"{need['lead']}: ") if need["kind"] == "dialog" else need["reason"]
        )
    if moment := ticket["moment"]:
        return moment["steps"][moment["current"]]
    return "" if open_blockers(state, ticket) else ticket["reason"] or ""


def _footnote(state: ViewState, ticket: TicketView) -> Line:
    if (need := ticket["needs"]) and need["holds_up"]:
        return [span(f"holds up {need['holds_up']:,}", "muted")]
    if moment := ticket["moment"]:
        return [span(f"{moment['name']} {moment['current'] + 1}/{len(moment['steps'])}", "ready")]
    if COLUMN_OF[ticket["phase"]] == "todo" and (blockers := open_blockers(state, ticket)):
        others = f" +{len(blockers) - 1}" if blockers[1:] else ""
        return [span(f"after {blockers[0]}{others}", "muted")]
    return []


def _aside(state: ViewState, ticket: TicketView) -> str:
    assert state.snapshot
    column = COLUMN_OF[ticket["phase"]]
    if column == "todo":
        return f"wave {ticket['wave']}" if ticket["wave"] else ""
    if place := state.snapshot.places.get(ticket["id"]):
        return f"#{place} in line"
    return ((ticket["commit"] or "")[:7] if column in ("landing", "done") else ticket["step"]) or ""
