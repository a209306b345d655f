"""Small pieces that several views share."""

from collections.abc import Iterable

from wavedeck.supervisor.service.api.views import TicketView

from ...text import count
from ..state.actions import ACTIONS
from ..state.view_state import ViewState
from .labels import CLEARED_BY, Label, state_label
from .spans import Line, Span, centre, fit_block, fold, gap, join, span

DOT = span(" · ", "muted")
FLAKY = span("≈ flaky", "attention")


def hint(key: str, word: str, *click: str) -> Line:
    return [span(key, "bold accent", click), span(f" {word}", "muted", click)] if key else []


def hints(state: ViewState, names: Iterable[str], ticket: TicketView | None = None) -> Line:
    """The keys of those actions that apply."""
    words = ((name, word_for(state, name, [ticket] if ticket else state.targets)) for name in names)
    return join((hint(state.keys.first(name), word, name) for name, word in words if word), gap(2))


def word_for(state: ViewState, name: str, tickets: list[TicketView]) -> str:
    """What an action would do just now, in a word; empty if it does not apply."""
    action, ticket = ACTIONS[name], state.ticket
    if state.read_only and action.needs_control:
        return ""
    if action.verbs:
        verb = next((verb for verb in action.verbs if any(verb in each["can"] for each in tickets)), "")
        return "message" if verb == "send" else verb
    status = state.snapshot.status if state.snapshot else None
    run = status["run"]["state"] if status and status["run"] else None
    match name:
        case "attach":
            return name if ticket and ticket["agent"] and ticket["agent"]["pane"] else ""
        case "diff" | "copy":
            return name if ticket and (ticket["branch"] or ticket["commit"]) else ""
        case "thread":
            return name if ticket else ""
        case "next":
            waiting = state.snapshot.everything.order["inbox"] if state.snapshot else []
            return "next need" if waiting and waiting != [state.selected] else ""
        case "start":
            stopped = status and not status["complete"] and run in (None, "down", "finished")
            return "start the epic" if state.epic and stopped else ""
        case "pause" if status and (status["paused"] or run == "down"):
            return "resume"
        case "pause":
            return name if run in ("moving", "stalled") else ""
    return name


def clearing_hints(state: ViewState, ticket: TicketView) -> Line:
    return hints(state, CLEARED_BY[ticket["needs"]["kind"]], ticket) if ticket["needs"] else []


def label_of(state: ViewState, ticket: TicketView) -> Label:
    return state_label(ticket, bool(state.snapshot and ticket["id"] in state.snapshot.held))


def name_of(state: ViewState, ticket: TicketView) -> Line:
    mark = [span("✚ ", "bold accent")] if ticket["id"] in state.marked else []
    return [*mark, span(ticket["id"], "bold accent" if ticket["id"] == state.selected else "bold text")]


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


def message(lines: list[Line], width: int, height: int) -> list[Line]:
    """Some lines in the middle of an otherwise empty view."""
    rows = [centre(row, width) for line in lines for row in fold(line, width - 4)]
    return fit_block([*[[]] * ((height - len(rows)) // 2), *rows], width, height)
