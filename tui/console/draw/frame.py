"""The whole screen: header, view, panel and footer."""

from textual.geometry import Region

from ..state.view_state import Layout, ViewState
from .board import board
from .footer import footer, notice_lines
from .fragments import hint, message
from .header import header
from .inbox import inbox
from .panel import panel
from .spans import Line, beside, fit, fit_block, gap, span, wrap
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


def frame(state: ViewState, width: int, height: int) -> list[Line]:
    state.layout = Layout()
    if width < SMALLEST[0] or height < SMALLEST[1]:
        return fit_block(wrap("The console needs {}x{} or more.".format(*SMALLEST), width), width, height)
    said = notice_lines(state, width)
    top = header(state, width)[: max(2, height - len(said) - 9)]
    if height >= 30:
        top.append([])
    room = height - len(top) - len(said) - 1
    body = _body(state, width, room, len(top))
    return fit_block([*top, *fit_block(body, width, room), *said, footer(state, width)], width, height)


def _body(state: ViewState, width: int, height: int, y: int) -> list[Line]:
    if not (ticket := state.ticket):
        return message(_nothing_to_show(state), width, height)
    draw = DRAW[state.view]
    if state.enlarged:
        state.layout.panel = Region(0, y, width, height)
        return panel(state, ticket, width, height)
    if state.view in state.hidden or height < 12:
        return draw(state, width, height)
    if width >= PANEL_BESIDE_FROM[state.view]:
        left = min(56, width // 3) if state.view == "inbox" else width * 5 // 8
        state.layout.panel = Region(left, y, width - left, height)
        return beside(draw(state, left, height), panel(state, ticket, width - left, height))
    upper = _height_above_panel(state, height)
    state.layout.panel = Region(0, y + upper, width, height - upper)
    return [*draw(state, width, upper), *panel(state, ticket, width, height - upper)]


def _height_above_panel(state: ViewState, height: int) -> int:
    most = height * 3 // 5 + (height < 24)
    if state.view == "inbox":
        return min(len(state.order) + 1, height // 3)
    if state.view == "waves":
        return min(len(state.order) + 2, most)
    card = 5 if most >= 16 else 4
    tallest = max(3, *map(len, state.listing.columns.values()))
    return min((most - 1) // card, tallest) * card + 1


def _nothing_to_show(state: ViewState) -> list[Line]:
    snapshot = state.snapshot
    if not snapshot and state.welcome is None:
        return [[span("…", "muted")]]
    if not snapshot or not snapshot.tickets:
        steps = [fit([span(f"{line:<18}", "accent"), span(why, "muted")], 53) for line, why in FIRST_STEPS]
        why = state.welcome or "Nothing is running, and there is no ticket to show."
        return [
            [span("≋ wavedeck", "bold accent")],
            [span("Tickets in, checked merges out.", "muted")],
            [],
            [span(why)],
            [],
            *steps,
        ]
    if state.query:
        return [
            [span(f"Nothing here matches {state.query}", "bold")],
            hint(state.keys.first("back"), "clear the filter", "back"),
        ]
    if state.view == "wall":
        return [
            [span("No agent is at work.", "bold")],
            [span("Each one's screen appears here as it starts.", "muted")],
        ]
    busy = snapshot.counts["working"] + snapshot.counts["landing"]
    return [
        [span("✓ Nothing needs you.", "bold success")],
        [span(f"{busy:,} under way.", "muted") if busy else gap(0)],
    ]
