"""The whole screen: header, view, panel and footer."""

from textual.geometry import Region

from ..spans import Line, beside, block, fit, gap, span, wrap
from ..view_state import Layout, ViewState
from .board import board
from .footer import footer, news
from .fragments import hint, message
from .header import header
from .inbox import inbox
from .panel import panel
from .wall import wall
from .waves import waves

SMALLEST = (40, 12)
DRAW = {"board": board, "waves": waves, "inbox": inbox, "wall": wall}
PANEL_BESIDE_FROM = {"board": 190, "waves": 190, "inbox": 110, "wall": 190}
FIRST_STEPS = (
    ("wavedeck demo", "watch an epic run, with no account"),
    ("wavedeck init", "find your tracker, agent and tests"),
    ('wavedeck new "…"', "have an agent draft an epic"),
    ("wavedeck run ID", "start an epic, or a single ticket"),
)


def frame(deck: ViewState, width: int, height: int) -> list[Line]:
    deck.layout = Layout()
    if width < SMALLEST[0] or height < SMALLEST[1]:
        return block(wrap("The console needs {}x{} or more.".format(*SMALLEST), width), width, height)
    said = news(deck, width)
    top = header(deck, width)[: max(2, height - len(said) - 9)]
    if height >= 30:
        top.append([])
    room = height - len(top) - len(said) - 1
    body = _body(deck, width, room, len(top))
    return block([*top, *block(body, width, room), *said, footer(deck, width)], width, height)


def _body(deck: ViewState, width: int, height: int, y: int) -> list[Line]:
    if not (ticket := deck.ticket):
        return message(_nothing_to_show(deck), width, height)
    draw = DRAW[deck.view]
    if deck.enlarged:
        deck.layout.panel = Region(0, y, width, height)
        return panel(deck, ticket, width, height)
    if deck.view in deck.hidden or height < 12:
        return draw(deck, width, height)
    if width >= PANEL_BESIDE_FROM[deck.view]:
        left = min(56, width // 3) if deck.view == "inbox" else width * 5 // 8
        deck.layout.panel = Region(left, y, width - left, height)
        return beside(draw(deck, left, height), panel(deck, ticket, width - left, height))
    upper = _height_above_panel(deck, height)
    deck.layout.panel = Region(0, y + upper, width, height - upper)
    return [*draw(deck, width, upper), *panel(deck, ticket, width, height - upper)]


def _height_above_panel(deck: ViewState, height: int) -> int:
    most = height * 3 // 5 + (height < 24)
    if deck.view == "inbox":
        return min(len(deck.order) + 1, height // 3)
    if deck.view == "waves":
        return min(len(deck.order) + 2, most)
    card = 5 if most >= 16 else 4
    tallest = max(3, *map(len, deck.listing.columns.values()))
    return min((most - 1) // card, tallest) * card + 1


def _nothing_to_show(deck: ViewState) -> list[Line]:
    snapshot = deck.snapshot
    if not snapshot and deck.welcome is None:
        return [[span("…", "muted")]]
    if not snapshot or not snapshot.tickets:
        steps = [fit([span(f"{line:<18}", "accent"), span(why, "muted")], 53) for line, why in FIRST_STEPS]
        why = deck.welcome or "Nothing is running, and there is no ticket to show."
        return [
            [span("≋ wavedeck", "bold accent")],
            [span("Tickets in, checked merges out.", "muted")],
            [],
            [span(why)],
            [],
            *steps,
        ]
    if deck.query:
        return [
            [span(f"Nothing here matches {deck.query}", "bold")],
            hint(deck.keys.first("back"), "clear the filter", "back"),
        ]
    if deck.view == "wall":
        return [
            [span("No agent is at work.", "bold")],
            [span("Each one's screen appears here as it starts.", "muted")],
        ]
    busy = snapshot.counts["working"] + snapshot.counts["landing"]
    return [
        [span("✓ Nothing needs you.", "bold success")],
        [span(f"{busy:,} under way.", "muted") if busy else gap(0)],
    ]
