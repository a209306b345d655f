"""Small pieces that several views share."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wavedeck.supervisor.agents.screen.subject import COMMAND, VAGUE
from wavedeck.supervisor.service.api.views import EventView, TicketView

from ...event_looks import look_of
from ...text import count, time_of_day
from ..state.view_state import ViewState
from .labels import CLEARED_BY, Label, state_label, waited
from .spans import Line, Span, clip, fit, gap, join, measure, span, spread

LIKE_A_COMMAND = re.compile(r"[a-z./~]|[A-Z_]+=")  # A heading or a description begins with a capital.
DOT = span(" · ", "muted")
FLAKY = span("≈ flaky", "attention")
UNCONFINED = span("! unconfined", "attention")


def hint(key: str, word: str, *click: str) -> Line:
    return [span(key, "bold accent", click), span(f" {word}", "muted", click)] if key else []


def hints(state: ViewState, names: Iterable[str], ticket: TicketView | None = None) -> Line:
    """The keys of those actions that apply."""
    words = ((name, word_for(state, name, [ticket] if ticket else state.targets)) for name in names)
    return join((hint(state.keys.first(name), word, name) for name, word in words if word), gap(2))


def word_for(state: ViewState, name: str, tickets: list[TicketView]) -> str:
    """What an action would do just now, in a word; empty if it does not apply."""
    action = state.keys.table[name]
    if (state.read_only and action.needs_control) or (action.about_a_ticket and not state.ticket):
        return ""
    if action.verbs:
        verb = next((verb for verb in action.verbs if any(verb in each["can"] for each in tickets)), "")
        return "message" if verb == "send" else verb
    return action.offer(state) if action.offer else name


def clearing_actions(state: ViewState, ticket: TicketView | None) -> list[str]:
    """The actions that clear its need, that of the need's own verb first."""
    if not (need := ticket and ticket["needs"]):
        return []
    own = [name for name, action in state.keys.table.items() if need["verb"] in (name, *action.verbs)]
    return list(dict.fromkeys([*own[:1], *CLEARED_BY[need["kind"]]]))


def clearing_hints(state: ViewState, ticket: TicketView) -> Line:
    return hints(state, clearing_actions(state, ticket), ticket)


def label_of(state: ViewState, ticket: TicketView) -> Label:
    return state_label(ticket, bool(state.snapshot and ticket["id"] in state.snapshot.held))


def short_id(name: str, room: int) -> str:
    """The parts of a list differ only after its name, so it is the name that gives way."""
    head, dot, tail = name.partition(".")
    if span(name).width <= room or not dot or (spare := room - span(dot + tail).width) < 2:
        return name
    return clip([span(head)], spare)[0].text + dot + tail


def name_of(state: ViewState, ticket: TicketView, room: int | None = None) -> Line:
    mark = [span("✚ ", "bold accent")] if ticket["id"] in state.marked else []
    name = ticket["id"] if room is None else short_id(ticket["id"], room - measure(mark))
    return [*mark, span(name, "bold accent" if ticket["id"] == state.selected else "bold text")]


def cursor(selected: bool) -> Span:
    return span("▌", "accent") if selected else gap(1)


def open_blockers(state: ViewState, ticket: TicketView) -> list[str]:
    snapshot = state.snapshot
    assert snapshot
    held_by = snapshot.held.get(ticket["id"], ())
    return [
        name
        for name in ticket["blocked_by"]
        if name in held_by or (name in snapshot.tickets and not snapshot.is_finished(name))
    ]


def holds_up(ticket: TicketView) -> str:
    number = ticket["needs"]["holds_up"] if ticket["needs"] else 0
    return f"holds up {count(number, 'ticket')}" if number else ""


def gist_of(ticket: TicketView) -> str:
    """Its need in a few words. Of a dialog, that is the command, and not the heading or the question."""
    if not (need := ticket["needs"]):
        return ""
    if need["kind"] == "still":  # What its screen ends with says more than that it has stopped.
        worded = [line for line in need["detail"].split("\n") if any(map(str.isalpha, line))]
        return " ".join(worded[-1].split()) if worded else need["reason"]
    if need["kind"] != "dialog":
        return need["reason"]
    lines = [line.strip() for line in need["detail"].split("\n") if line.strip()]
    if need["code"] == "dialog-question" and lines:  # What leads up to it may be any output.
        asking = [line for line in lines if "?" in line and not VAGUE.match(line)]
        if not need["options"] or asking:
            return asking[-1] if need["options"] else lines[-1]
    specific = [line for line in lines if not VAGUE.match(line)]
    telling = [*filter(COMMAND.match, lines), *filter(LIKE_A_COMMAND.match, specific), *specific, *lines]
    return telling[0] if telling else need["reason"]


def exposure(state: ViewState, ticket: TicketView) -> Line:
    """Where no agent is confined, the header says so once for all."""
    header_says = state.snapshot and state.snapshot.confined is False
    return [UNCONFINED] if ticket["confined"] is False and not header_says else []


def host_tag(ticket: TicketView) -> Line:
    return [span(f"@{ticket['host']}", "muted")] if ticket["host"] else []


def badge(state: ViewState, ticket: TicketView, label: Label) -> Line:
    return [label.drawn("bold"), span(f" {waited(ticket, state.now)}".rstrip(), "muted")]


def event_line(event: EventView, named: bool = True) -> Line:
    glyph, _, style = look_of(event)
    name = [span(f"{event['ticket']} ", "bold")] if named and event["ticket"] else []
    return [
        span(f"{time_of_day(event['time'])} ", "muted"),
        span(f"{glyph} ", style),
        *name,
        span(event["text"], style),
    ]


class BoxEdge(NamedTuple):
    """The labels set into the top or bottom of a box."""

    left: Line
    right: Line

    def along(self, width: int, rule: str, style: str) -> Line:
        right = [gap(1), *self.right, gap(1)] if self.right else []
        room = width - measure(right) - 2
        left = clip(self.left, room) if room >= min(4, measure(self.left)) else []
        return spread([gap(1), *left, gap(1)] if left else [], right, width, rule, style)

    def for_border(self, width: int, rule: str, style: str) -> Line:
        """Both labels as the one title that a widget's border has. Textual pads it, and adds the corners."""
        if not self.left or not self.right:
            return self.left or self.right
        return self.along(width - 4, rule, style)[1:-1]


def card(
    body: Sequence[Line], width: int, label: Label, top: BoxEdge, bottom: BoxEdge, selected: bool
) -> list[Line]:
    """There can be 10,000, so a card is lines and no widget. The body is four cells narrower."""
    style = "accent" if selected else label.style if label.style in ("attention", "error") else "border"
    corners, rule, wall = ("┏┓┗┛", "━", "┃") if selected else ("╭╮╰╯", "─", "│")
    ends = [span(corner, style) for corner in corners]
    before, after = span(f"{wall} ", style), span(f" {wall}", style)
    return [
        [ends[0], *top.along(width - 2, rule, style), ends[1]],
        *([before, *fit(line, width - 4), after] for line in body),
        [ends[2], *bottom.along(width - 2, rule, style), ends[3]],
    ]


def bar(shares: list[tuple[float, str, str]], width: int) -> Line:
    """Each share is an amount, a glyph and a style. Any amount at all gets a cell."""
    shares = [share for share in shares if share[0] > 0]
    total = sum(amount for amount, _, _ in shares)
    cells = [max(1, round(amount / total * width)) for amount, _, _ in shares]
    if cells:
        cells[cells.index(max(cells))] += width - sum(cells)
    return [span(glyph * size, style) for size, (_, glyph, style) in zip(cells, shares, strict=True)]
