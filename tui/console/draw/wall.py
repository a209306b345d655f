"""The wall: a grid of the agents' screens."""

import math

from wavedeck.supervisor.service.api.views import TicketView

from ..state.view_state import ViewState
from .fragments import DOT, clearing_hints, label_of, name_of
from .labels import agent_label, need_label, waited
from .screens import screen_lines
from .spans import BoxEdge, Line, beside, box, fit_block, keep_in_view, span, under

NARROWEST, SHORTEST = 40, 9


def wall(state: ViewState, width: int, height: int) -> list[Line]:
    assert state.snapshot
    names = state.order
    most_down = max(1, height // SHORTEST)
    wanted = max(math.ceil(len(names) / most_down), min(width // 64, math.ceil(math.sqrt(len(names)))))
    across = state.layout.across = max(1, min(wanted, width // NARROWEST))
    rows = math.ceil(len(names) / across)
    down = min(rows, most_down)
    state.layout.page = across * down
    top = state.tops["wall"] = keep_in_view(state.tops["wall"], state.index // across, down, rows)
    lines: list[Line] = []
    for row in range(down):
        first = (top + row) * across
        tall = height * (row + 1) // down - height * row // down
        tiles = []
        for at, name in enumerate(names[first : first + across]):
            wide = width * (at + 1) // across - width * at // across
            place = f"{first + at + 1}/{len(names)}" if rows > down else ""
            tiles.append(_tile(state, state.snapshot.tickets[name], place, wide, tall))
        lines += beside(*tiles)
    return fit_block(lines, width, height)


def live_screen(state: ViewState, name: str, width: int, height: int) -> list[Line]:
    state.layout.screens.append(name)
    return screen_lines(state.screens.get(name, ""), width, height)


def _tile(state: ViewState, ticket: TicketView, place: str, width: int, height: int) -> list[Line]:
    label = need_label(ticket) or agent_label(ticket) or label_of(state, ticket)
    selected, agent = ticket["id"] == state.selected, ticket["agent"]
    assert agent
    badge = [label.drawn("bold"), span(f" {waited(ticket, state.now)}".rstrip(), "muted")]
    top = BoxEdge([*name_of(state, ticket), span(f" {ticket['title']}", "text")], badge)
    who = [span(agent["name"], "muted"), DOT, span(ticket["step"] or agent["role"], "muted")]
    bottom = BoxEdge(
        (selected and clearing_hints(state, ticket)) or who, [span(place, "muted")] if place else []
    )
    style = "accent" if selected else label.style if label.style in ("attention", "error") else "border"
    body = live_screen(state, ticket["id"], width - 4, height - 2)
    return [
        under(line, "", ("select", ticket["id"])) for line in box(body, width, style, top, bottom, selected)
    ]
