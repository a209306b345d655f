"""The board: tickets as cards, in columns by phase."""

from wavedeck.supervisor.service.api.views import TicketView

from ..labels import COLUMN_OF, COLUMNS, Column, waited
from ..spans import BoxEdge, Line, beside, block, box, clip, fold, follow, gap, span, spread, under, wrap
from ..view_state import ViewState
from .fragments import DOT, FLAKY, label_of, name_of, open_blockers

NARROWEST = 19
WHEN_EMPTY: dict[Column, str] = {
    "todo": "Nothing is left to start",
    "working": "No agent is at work",
    "needs": "Nothing needs you",
    "landing": "Nothing is merging",
    "done": "Nothing is done yet",
}


def board(deck: ViewState, width: int, height: int) -> list[Line]:
    names = _shown(deck, max(1, width // NARROWEST))
    title_rows = 2 if width // len(names) < 36 and height >= 16 else 1
    deck.layout.page = max(1, (height - 1) // (3 + title_rows))
    ends = [width * at // len(names) for at in range(len(names) + 1)]
    return beside(
        *(_column(deck, name, ends[at + 1] - ends[at], height, title_rows) for at, name in enumerate(names))
    )


def _shown(deck: ViewState, room: int) -> list[Column]:
    """With too little room, empty columns go first, and then those that say least. The header counts all."""
    columns, ticket = deck.listing.columns, deck.ticket
    home = ticket and ("needs" if ticket["needs"] else COLUMN_OF[ticket["phase"]])
    by_worth: list[Column] = ["needs", "working", "todo", "landing", "done"]
    kept = sorted(by_worth, key=lambda name: (name != home, not columns[name]))[:room]
    return [name for name in COLUMNS if name in kept]


def _column(deck: ViewState, name: Column, width: int, height: int, title_rows: int) -> list[Line]:
    cards, label, visible = deck.listing.columns[name], COLUMNS[name], deck.layout.page
    row = deck.index
    for other, earlier in deck.listing.columns.items():
        if other == name:
            break
        row -= len(earlier)
    top = deck.tops[name]
    top = deck.tops[name] = follow(top, row if 0 <= row < len(cards) else top, visible, len(cards))
    below = max(0, len(cards) - top - visible)
    more = " ".join(f"{arrow}{number:,}" for arrow, number in (("↑", top), ("↓", below)) if number)
    ink = f"bold {label.ink}" if cards else "muted"
    title = [gap(1), span(f"{label.glyph} {label.word.upper()}", ink), span(f" {len(cards):,} ", "muted")]
    lines = [spread(title, [span(more, "muted"), gap(1)], width)]
    for ticket in cards[top : top + visible]:
        lines += _card(deck, ticket, width, title_rows)
    if not cards and not deck.query:
        lines += [[], *([gap(3), *row] for row in wrap(WHEN_EMPTY[name], width - 5, "italic muted"))]
    return block(lines, width, height)


def _card(deck: ViewState, ticket: TicketView, width: int, title_rows: int) -> list[Line]:
    label, selected = label_of(deck, ticket), ticket["id"] == deck.selected
    quiet = COLUMN_OF[ticket["phase"]] in ("todo", "done") and not ticket["needs"] and not selected
    title = fold([span(ticket["title"][:200], "muted" if quiet else "text")], width - 4)
    if len(title) > title_rows:
        rest = " ".join("".join(part.text for part in row).strip() for row in title[title_rows - 1 :])
        title[title_rows - 1] = clip([span(rest, title[0][0].ink)], width - 4)
    state = [label.drawn("bold" if ticket["needs"] else "")]
    if (aside := _aside(deck, ticket)) and width - 7 - state[0].width >= min(len(aside), 10):
        state += [DOT, span(aside, "muted")]
    body = [*block([*title, [span(_gist(deck, ticket), "italic muted")]], width - 4, title_rows), state]
    ink = "accent" if selected else label.ink if label.ink in ("attention", "error") else "border"
    clock = waited(ticket, deck.now)
    top = BoxEdge(name_of(deck, ticket), [span(clock, "muted")] if clock else [])
    bottom = BoxEdge(_footnote(deck, ticket), [FLAKY] if ticket["flaky"] else [])
    click = ("select", ticket["id"])
    return [under(line, "", click) for line in box(body, width, ink, top, bottom, heavy=selected)]


def _gist(deck: ViewState, ticket: TicketView) -> str:
    """For the line that a short title leaves free."""
    if need := ticket["needs"]:
        return (need["reason"].partition(": ")[2] if need["kind"] == "dialog" else "") or need["reason"]
    if moment := ticket["moment"]:
        return moment["steps"][moment["current"]]
    return "" if open_blockers(deck, ticket) else ticket["reason"] or ""


def _footnote(deck: ViewState, ticket: TicketView) -> Line:
    if (need := ticket["needs"]) and need["holds_up"]:
        return [span(f"holds up {need['holds_up']:,}", "muted")]
    if moment := ticket["moment"]:
        return [span(f"{moment['name']} {moment['current'] + 1}/{len(moment['steps'])}", "ready")]
    if COLUMN_OF[ticket["phase"]] == "todo" and (blockers := open_blockers(deck, ticket)):
        others = f" +{len(blockers) - 1}" if blockers[1:] else ""
        return [span(f"after {blockers[0]}{others}", "muted")]
    return []


def _aside(deck: ViewState, ticket: TicketView) -> str:
    assert deck.snapshot
    column = COLUMN_OF[ticket["phase"]]
    if column == "todo":
        return f"wave {ticket['wave']}" if ticket["wave"] else ""
    if place := deck.snapshot.places.get(ticket["id"]):
        return f"#{place} in line"
    return ((ticket["commit"] or "")[:7] if column in ("landing", "done") else ticket["step"]) or ""
