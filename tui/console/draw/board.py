"""The board: tickets as cards, in columns by phase."""

from wavedeck.supervisor.service.views import TicketView

from ..deck import Deck
from ..labels import COLUMN_OF, COLUMNS, Column, waited
from ..lines import Edge, Line, beside, block, box, clip, fold, follow, gap, span, spread, under
from .parts import DOT, FLAKY, holds_up, label_of, moment_in_brief, name_of, open_blockers

NARROWEST = 19


def board(deck: Deck, width: int, height: int) -> list[Line]:
    names = _shown(deck, max(1, width // NARROWEST))
    title_rows = 2 if width // len(names) < 36 and height >= 21 else 1
    deck.layout.page = max(1, (height - 1) // (3 + title_rows))
    ends = [width * at // len(names) for at in range(len(names) + 1)]
    return beside(
        *(_column(deck, name, ends[at + 1] - ends[at], height, title_rows) for at, name in enumerate(names))
    )


def _shown(deck: Deck, room: int) -> list[Column]:
    """With too little room, empty columns go first, and then those that say least. The header counts all."""
    columns, ticket = deck.listing.columns, deck.ticket
    home = ticket and ("needs" if ticket["needs"] else COLUMN_OF[ticket["phase"]])
    by_worth: list[Column] = ["needs", "working", "todo", "landing", "done"]
    kept = sorted(by_worth, key=lambda name: (name != home, not columns[name]))[:room]
    return [name for name in COLUMNS if name in kept]


def _column(deck: Deck, name: Column, width: int, height: int, title_rows: int) -> list[Line]:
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
    return block(lines, width, height)


def _card(deck: Deck, ticket: TicketView, width: int, title_rows: int) -> list[Line]:
    label, selected = label_of(deck, ticket), ticket["id"] == deck.selected
    quiet = COLUMN_OF[ticket["phase"]] in ("todo", "done") and not ticket["needs"] and not selected
    title = fold([span(ticket["title"][:200], "muted" if quiet else "text")], width - 4)
    if len(title) > title_rows:
        rest = " ".join("".join(part.text for part in row).strip() for row in title[title_rows - 1 :])
        title[title_rows - 1] = clip([span(rest, title[0][0].ink)], width - 4)
    state = [label.drawn("bold" if ticket["needs"] else "")]
    if (aside := _aside(deck, ticket)) and width - 7 - state[0].width >= min(len(aside), 12):
        state += [DOT, span(aside, "muted")]
    body = [*block([*title, [span(_gist(ticket), "italic muted")]], width - 4, title_rows), state]
    ink = "accent" if selected else label.ink if label.ink in ("attention", "error") else "border"
    clock = waited(ticket, deck.now)
    top = Edge(name_of(deck, ticket), [span(clock, "muted")] if clock else [])
    stake = (
        [span(holds_up(ticket).removesuffix("s").removesuffix(" ticket"), "muted")]
        if holds_up(ticket)
        else []
    )
    bottom = Edge(stake or moment_in_brief(ticket), [FLAKY] if ticket["flaky"] else [])
    click = ("select", ticket["id"])
    return [under(line, "", click) for line in box(body, width, ink, top, bottom, heavy=selected)]


def _gist(ticket: TicketView) -> str:
    """For the line that a short title leaves free."""
    if need := ticket["needs"]:
        return (need["reason"].partition(": ")[2] if need["kind"] == "dialog" else "") or need["reason"]
    if moment := ticket["moment"]:
        return moment["steps"][moment["current"]]
    return ""


def _aside(deck: Deck, ticket: TicketView) -> str:
    assert deck.snapshot
    if ticket["needs"]:
        return ticket["step"] or ""
    match COLUMN_OF[ticket["phase"]]:
        case "todo":
            blockers = open_blockers(deck, ticket)
            return f"after {', '.join(blockers)}" if blockers else ticket["reason"] or ""
        case "landing":
            place = deck.snapshot.places.get(ticket["id"])
            return f"no. {place} to merge" if place else ticket["reason"] or ""
        case "done":
            return (ticket["commit"] or "")[:7]
    return ticket["step"] or ""
