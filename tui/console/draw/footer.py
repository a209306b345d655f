"""The bottom of the screen: the last reply or event, and the keys that apply."""

from wavedeck.supervisor.service.api.views import EventView

from ..labels import CLEARED_BY, time_of_day
from ..spans import Line, fold, gap, join, measure, span, spread, under
from ..view_state import ViewState
from .fragments import hint, hints

ORDERS = ("approve", "merge", "answer", "reject", "queue", "restart", "stop")
EVENT_LOOKS = {
    "need": ("◆", "attention"),
    "decision": ("▸", "accent"),
    "message": ("▸", "accent"),
    "blocked": ("✗", "error"),
    "failed": ("✗", "error"),
    "conflict": ("✗", "error"),
    "refusal": ("✗", "error"),
    "flaky": ("≈", "attention"),
    "unstick": ("!", "attention"),
    "restart": ("!", "attention"),
    "merged": ("✓", "success"),
    "finished": ("✓", "success"),
    "moment": ("▲", "ready"),
    "step": ("●", "working"),
    "agent": ("·", "muted"),
}


def event_line(event: EventView, named: bool = True) -> Line:
    glyph, ink = EVENT_LOOKS.get(event["type"], ("·", "text"))
    if event["type"] in ("gate", "command"):
        glyph, ink = ("✓", "success") if event.get("passed") else ("✗", "error")
    name = [span(f"{event['ticket']} ", "bold")] if named and event["ticket"] else []
    return [
        span(f"{time_of_day(event['time'])} ", "muted"),
        span(f"{glyph} ", ink),
        *name,
        span(event["text"], ink),
    ]


def news(deck: ViewState, width: int) -> list[Line]:
    if deck.notice:
        return [[gap(1), *row] for row in fold([span(deck.notice.text, deck.notice.ink)], width - 2, 2)[:4]]
    if deck.activity:
        latest = [gap(1), *event_line(deck.activity[-1])]
        return [[part._replace(ink="muted", click=("activity",)) for part in latest]]
    return [[]]


def footer(deck: ViewState, width: int) -> Line:
    keys, ticket = deck.keys, deck.ticket
    modes = []
    if deck.marked:
        modes.append([span(f" ✚ {len(deck.marked):,} marked ", "bold reverse accent", ("back",))])
    if deck.query:
        modes.append([span(f" / {deck.query[:24]}: {len(deck.order):,} ", "bold reverse ready", ("filter",))])
    if modes or deck.enlarged:
        modes.append(hint(keys.first("back"), "back" if deck.enlarged else "clear", "back"))
    if deck.enlarged and len(deck.layout.files) > 1:
        modes.append(hint(keys.first("left") + keys.first("right"), "file", "right"))
    clearing = CLEARED_BY[ticket["needs"]["kind"]] if ticket and ticket["needs"] else ()
    names = [*clearing, "next", "start", "attach", *ORDERS, "diff", "thread", "pause"]
    right = [*hints(deck, ["help", "quit"]), gap(1)]
    for name in dict.fromkeys([*names, "filter"] if deck.snapshot else ["epics"]):
        more = [*modes, hints(deck, [name])]
        if measure(join(more, gap(2))) + measure(right) + 3 > width:
            break
        modes = more
    return under(spread([gap(1), *join(modes, gap(2))], right, width), "on surface")
