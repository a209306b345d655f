"""The wall: a grid of the agents' screens."""

import math

from wavedeck.supervisor.service.api.views import TicketView

from ..labels import agent_label, need_label, waited
from ..spans import BoxEdge, Line, beside, block, box, follow, span, under
from ..view_state import ViewState
from .fragments import DOT, clearing_hints, label_of, name_of
from .screens import screen

NARROWEST, SHORTEST = 40, 9


def wall(deck: ViewState, width: int, height: int) -> list[Line]:
    assert deck.snapshot
    names = deck.order
    most_down = max(1, height // SHORTEST)
    wanted = max(math.ceil(len(names) / most_down), min(width // 64, math.ceil(math.sqrt(len(names)))))
    across = deck.layout.across = max(1, min(wanted, width // NARROWEST))
    rows = math.ceil(len(names) / across)
    down = min(rows, most_down)
    deck.layout.page = across * down
    top = deck.tops["wall"] = follow(deck.tops["wall"], deck.index // across, down, rows)
    lines: list[Line] = []
    for row in range(down):
        first = (top + row) * across
        tall = height * (row + 1) // down - height * row // down
        tiles = []
        for at, name in enumerate(names[first : first + across]):
            wide = width * (at + 1) // across - width * at // across
            place = f"{first + at + 1}/{len(names)}" if rows > down else ""
            tiles.append(_tile(deck, deck.snapshot.tickets[name], place, wide, tall))
        lines += beside(*tiles)
    return block(lines, width, height)


def live_screen(deck: ViewState, name: str, width: int, height: int) -> list[Line]:
    deck.layout.screens.append(name)
    return screen(deck.screens.get(name, ""), width, height)


def _tile(deck: ViewState, ticket: TicketView, place: str, width: int, height: int) -> list[Line]:
    label = need_label(ticket) or agent_label(ticket) or label_of(deck, ticket)
    selected, agent = ticket["id"] == deck.selected, ticket["agent"]
    assert agent
    state = [label.drawn("bold"), span(f" {waited(ticket, deck.now)}".rstrip(), "muted")]
    top = BoxEdge([*name_of(deck, ticket), span(f" {ticket['title']}", "text")], state)
    who = [span(agent["name"], "muted"), DOT, span(ticket["step"] or agent["role"], "muted")]
    bottom = BoxEdge(
        (selected and clearing_hints(deck, ticket)) or who, [span(place, "muted")] if place else []
    )
    ink = "accent" if selected else label.ink if label.ink in ("attention", "error") else "border"
    body = live_screen(deck, ticket["id"], width - 4, height - 2)
    return [
        under(line, "", ("select", ticket["id"])) for line in box(body, width, ink, top, bottom, selected)
    ]
