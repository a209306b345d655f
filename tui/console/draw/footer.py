"""The bottom of the screen: the last reply or event, and the keys that apply."""

from wavedeck.supervisor.service.api.views import EventView

from ...event_looks import look_of
from ..state.view_state import ViewState
from .fragments import hint, hints
from .labels import CLEARED_BY, time_of_day
from .spans import Line, fold, gap, join, measure, span, spread, under

ORDERS = ("approve", "merge", "answer", "reject", "queue", "restart", "stop")


def event_line(event: EventView, named: bool = True) -> Line:
    glyph, _, style = look_of(event)
    name = [span(f"{event['ticket']} ", "bold")] if named and event["ticket"] else []
    return [
        span(f"{time_of_day(event['time'])} ", "muted"),
        span(f"{glyph} ", style),
        *name,
        span(event["text"], style),
    ]


def notice_lines(state: ViewState, width: int) -> list[Line]:
    if state.notice:
        return [
            [gap(1), *row] for row in fold([span(state.notice.text, state.notice.style)], width - 2, 2)[:4]
        ]
    if state.activity:
        latest = [gap(1), *event_line(state.activity[-1])]
        return [[part._replace(style="muted", click=("activity",)) for part in latest]]
    return [[]]


def footer(state: ViewState, width: int) -> Line:
    keys, ticket = state.keys, state.ticket
    modes = []
    if state.marked:
        modes.append([span(f" ✚ {len(state.marked):,} marked ", "bold reverse accent", ("back",))])
    if state.query:
        modes.append(
            [span(f" / {state.query[:24]}: {len(state.order):,} ", "bold reverse ready", ("filter",))]
        )
    if modes or state.enlarged:
        modes.append(hint(keys.first("back"), "back" if state.enlarged else "clear", "back"))
    if state.enlarged and len(state.layout.files) > 1:
        modes.append(hint(keys.first("left") + keys.first("right"), "file", "right"))
    clearing = CLEARED_BY[ticket["needs"]["kind"]] if ticket and ticket["needs"] else ()
    names = [*clearing, "next", "start", "attach", *ORDERS, "diff", "thread", "pause"]
    right = [*hints(state, ["help", "quit"]), gap(1)]
    for name in dict.fromkeys([*names, "filter"] if state.snapshot else ["epics"]):
        more = [*modes, hints(state, [name])]
        if measure(join(more, gap(2))) + measure(right) + 3 > width:
            break
        modes = more
    return under(spread([gap(1), *join(modes, gap(2))], right, width), "on surface")
