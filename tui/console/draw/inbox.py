"""The inbox: what waits on a person, that which holds up the most work first."""

from ..labels import waited
from ..spans import Line, block, fit, follow, gap, span, spread, under
from ..view_state import ViewState
from .fragments import cursor, holds_up, label_of, name_of

TALL = 3  # Lines to an item, when the list stands beside the panel.


def inbox(deck: ViewState, width: int, height: int) -> list[Line]:
    assert deck.snapshot
    tall = height > len(deck.order) + 1 and height >= 12
    visible = deck.layout.page = max(1, (height - 1) // (TALL + 1 if tall else 1))
    top = deck.tops["inbox"] = follow(deck.tops["inbox"], deck.index, visible, len(deck.order))
    place = [span(f"{deck.index + 1:,}/{len(deck.order):,} ", "muted")]
    lines = [spread([span(" ◆ NEEDS YOU", "bold attention")], place, width)]
    for name in deck.order[top : top + visible]:
        ticket, selected = deck.snapshot.tickets[name], name == deck.selected
        assert ticket["needs"]
        kind = fit([label_of(deck, ticket).drawn("bold")], 13)
        clock = span(f" {waited(ticket, deck.now):>3} ", "muted")
        stake = span(f" {holds_up(ticket)} ", "muted")
        title = [*name_of(deck, ticket), span(f" {ticket['title']}")]
        if tall:
            rows = [
                spread(kind, [stake, clock], width - 2),
                title,
                [span(ticket["needs"]["reason"], "muted")],
            ]
        else:
            rows = [spread([*kind, *title], [stake, clock] if width >= 76 else [clock], width - 2)]
        ink = "on selection" if selected else ""
        lines += [under(fit([cursor(selected), gap(1), *row], width), ink, ("select", name)) for row in rows]
        lines += [[]] * tall
    return block(lines, width, height)
