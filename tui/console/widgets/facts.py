"""The selected ticket's steps and particulars: a column in a wide panel, and a few lines in a narrow one."""

from wavedeck.supervisor.service.api.views import TicketView

from ...text import count
from ..draw.cost_lines import ticket_cost
from ..draw.fragments import DOT, FLAKY, UNCONFINED, label_of, open_blockers
from ..draw.labels import agent_label, unusual_priority
from ..draw.rows import Rows
from ..draw.spans import Line, Span, fold, gap, join, measure, span
from ..state.view_state import ViewState
from .line_view import LineView

STEP_LOOKS = {"done": ("✓", "success"), "current": ("●", "bold working"), "ahead": ("○", "muted")}
ARROW = span(" › ", "muted")
SANDBOX_LOOKS: dict[bool | None, Line] = {True: [span("▣ confined")], False: [UNCONFINED], None: []}


class Facts(LineView):
    is_column = False

    def make_rows(self, width: int, height: int) -> Rows:
        if not (ticket := self.state.ticket):
            return Rows()
        if self.is_column:
            return Rows.of(_facts(self.state, ticket, width, height))
        return Rows.of(_trails(self.state, ticket, width))


def _steps(state: ViewState, ticket: TicketView) -> tuple[list[Line], int]:
    """The workflow's steps, and the place of the current one."""
    steps = detail["steps"] if (detail := state.own_details.detail) else []
    lines = []
    for step in steps:
        glyph, style = STEP_LOOKS[step["state"]]
        if step["failed"]:
            glyph, style = "✗", "bold error"
        elif step["state"] == "current" and ticket["needs"]:
            label = label_of(state, ticket)
            glyph, style = label.glyph, f"bold {label.style}"
        lines.append(
            [span(f"{glyph} {step['name']}" + (f" ×{step['visits']}" if step["visits"] > 1 else ""), style)]
        )
    return lines, next((at for at, step in enumerate(steps) if step["state"] == "current"), 0)


def _milestone(ticket: TicketView) -> list[Line]:
    if not (moment := ticket["moment"]):
        return []
    lines = []
    for at, step in enumerate(moment["steps"]):
        stage = "done" if at < moment["current"] else "current" if at == moment["current"] else "ahead"
        glyph, style = STEP_LOOKS[stage]
        lines.append([span(f"{glyph} {step}", "bold ready" if stage == "current" else style)])
    return lines


def _trail(steps: list[Line], current: int, width: int) -> Line:
    """The steps on one line, without the earliest if the current one would not fit."""
    first = 0
    while first < current and measure(join(steps[first : current + 2], ARROW)) + 5 > width:
        first += 1
    return join([[span("…", "muted")] if first else [], *steps[first:]], ARROW)


def _packed(steps: list[Line], width: int) -> list[Line]:
    lines: list[Line] = []
    for step in steps:
        if lines and measure(longer := [*lines[-1], ARROW, *step]) <= width:
            lines[-1] = longer
        else:
            lines.append(step)
    return lines


def _trails(state: ViewState, ticket: TicketView, width: int) -> list[Line]:
    """The facts, for a panel too narrow to have them at its side."""
    lines = [_trail(*_steps(state, ticket), width)]
    if moment := ticket["moment"]:
        name = span(f"{moment['name']}: ", "ready")
        lines.append([name, *_trail(_milestone(ticket), moment["current"], width - name.width)])
    lines += [join(([span(f"{name} ", "muted"), *value] for name, value in _particulars(state, ticket)), DOT)]
    return lines


def _facts(state: ViewState, ticket: TicketView, width: int, height: int) -> list[Line]:
    steps, current = _steps(state, ticket)
    moment = [[span(ticket["moment"]["name"], "ready")]] if ticket["moment"] else []
    moment += ([gap(2), *step] for step in _milestone(ticket))
    particulars = [
        row
        for name, value in _particulars(state, ticket)
        for row in fold([span(f"{name:<9}", "muted"), *value], width, 9)[:3]
    ]
    if len(steps) + len(moment) + min(len(particulars), 3) + 1 > height:
        steps = _packed(steps, width) if len(steps) < 9 else [_trail(steps, current, width)]
        current = len(steps)
    lines = [*steps[: current + 1], *([gap(2), *line] for line in moment), *steps[current + 1 :]]
    return [*lines, *[[]] * bool(lines), *particulars]


def _particulars(state: ViewState, ticket: TicketView) -> list[tuple[str, Line]]:
    assert state.snapshot
    agent, badge = ticket["agent"], agent_label(ticket)
    waiting = ticket["needs"]["holds_up"] if ticket["needs"] else 0

    def links(names: list[str]) -> Line:
        return join(([span(name, "text", ("select", name))] for name in names[:20]), gap(1))

    def said(text: str | None) -> list[Span]:
        return [span(text)] if text else []

    facts = [
        ("why", said(ticket["reason"])),
        ("holds up", said(count(waiting, "ticket")) if waiting else []),
        ("checks", [FLAKY] if ticket["flaky"] else []),
        ("agent", [span(f"{agent['name']} "), badge.drawn()] if agent and badge else []),
        ("host", said(ticket["host"])),
        ("cost", ticket_cost(ticket)),
        ("model", said(ticket["model"])),
        ("priority", said(unusual_priority(ticket))),
        ("sandbox", SANDBOX_LOOKS[ticket["confined"]]),
        ("after", links(open_blockers(state, ticket))),
        ("before", links(state.snapshot.dependants.get(ticket["id"], []))),
        ("pr", said(ticket["pr"])),
        ("branch", said(ticket["branch"])),
        ("commit", said((ticket["commit"] or "")[:7])),
    ]
    return [(name, value) for name, value in facts if value]
