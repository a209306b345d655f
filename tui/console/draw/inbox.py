"""The inbox: what waits on a person, that which holds up the most work first."""

from ..state.view_state import ViewState
from .fragments import cursor, holds_up, label_of, name_of
from .labels import waited
from .spans import Line, fit, fit_block, gap, keep_in_view, span, spread, under

TALL = 3  # Lines to an item, when the list stands beside the panel.


def inbox(state: ViewState, width: int, height: int) -> list[Line]:
    assert state.snapshot
    tall = height > len(state.order) + 1 and height >= 12
    visible = state.layout.page = max(1, (height - 1) // (TALL + 1 if tall else 1))
    top = state.tops["inbox"] = keep_in_view(state.tops["inbox"], state.index, visible, len(state.order))
    place = [span(f"{state.index + 1:,}/{len(state.order):,} ", "muted")]
    lines = [spread([span(" ◆ NEEDS YOU", "bold attention")], place, width)]
    for name in state.order[top : top + visible]:
        ticket, selected = state.snapshot.tickets[name], name == state.selected
        assert ticket["needs"]
        kind = fit([label_of(state, ticket).drawn("bold")], 13)
        clock = span(f" {waited(ticket, state.now):>3} ", "muted")
        stake = span(f" {holds_up(ticket)} ", "muted")
        title = [*name_of(state, ticket), span(f" {ticket['title']}")]
        if tall:
            rows = [
                spread(kind, [stake, clock], width - 2),
                title,
                [span(ticket["needs"]["reason"], "muted")],
            ]
        else:
            rows = [spread([*kind, *title], [stake, clock] if width >= 76 else [clock], width - 2)]
        style = "on selection" if selected else ""
        lines += [
            under(fit([cursor(selected), gap(1), *row], width), style, ("select", name)) for row in rows
        ]
        lines += [[]] * tall
    return fit_block(lines, width, height)
