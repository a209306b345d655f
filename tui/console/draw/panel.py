"""The panel: everything about the selected ticket."""

from collections.abc import Callable
from typing import Any

from wavedeck.supervisor.service.api.views import TicketView

from ...text import count
from ..state.view_state import TABS, TicketDetails, ViewState
from . import pages
from .fragments import DOT, FLAKY, clearing_hints, hints, label_of, name_of, open_blockers
from .labels import agent_label, waited
from .pages import Page
from .spans import (
    BoxEdge,
    Line,
    Span,
    beside,
    box,
    clip,
    fit_block,
    fold,
    gap,
    join,
    measure,
    span,
    spread,
    wrap,
)
from .wall import live_screen

FACTS_WIDTH = 38
SMALLEST_SCREEN = 12
STEP_LOOKS = {"done": ("✓", "success"), "current": ("●", "bold working"), "ahead": ("○", "muted")}
ARROW = span(" › ", "muted")

_last_page: list[Any] = [None, Page()]


def panel(state: ViewState, ticket: TicketView, width: int, height: int) -> list[Line]:
    details = state.details if state.details.ticket == ticket["id"] else TicketDetails()
    inner, rows = width - 4, height - 2
    if inner >= 110:
        facts = fit_block(_facts(state, ticket, details, rows), FACTS_WIDTH, rows)
        content = _tabbed(state, ticket, details, [], inner - FACTS_WIDTH - 3, rows)
        body = beside(facts, fit_block([[span(" │ ", "border")]] * rows, 3, rows), content)
    else:
        trails = _trails(state, ticket, details, inner)[: max(0, rows - 7)]
        moment = ticket["moment"] if len(trails) < 2 else None
        aside = [span(f"{moment['name']}: {moment['steps'][moment['current']]}", "ready")] if moment else []
        body = [*trails, *_tabbed(state, ticket, details, aside, inner, rows - len(trails))]
    label, layout = label_of(state, ticket), state.layout
    badge = [label.drawn("bold"), span(f" {waited(ticket, state.now)}".rstrip(), "muted")]
    top = BoxEdge([*name_of(state, ticket), span(f"  {ticket['title']}", "bold text")], badge)
    more = []
    if layout.overflow:
        scroll = "down" if state.enlarged else "scroll_down"
        below = layout.overflow - layout.top
        more = [span(f"↓ {below:,} more " if below else f"↑ {layout.top:,} more ", "muted", (scroll,))]
        more += [span(state.keys.first(scroll if below else scroll.replace("down", "up")), "bold accent")]
    bottom = BoxEdge(clearing_hints(state, ticket) or hints(state, ["attach"]), more)
    return box(body, width, label.style if ticket["needs"] else "border", top, bottom)


def _tabbed(
    state: ViewState, ticket: TicketView, details: TicketDetails, aside: Line, width: int, height: int
) -> list[Line]:
    tabs = (
        [span(tab.capitalize(), "bold underline accent" if tab == state.tab else "muted", ("tab", tab))]
        for tab in TABS
    )
    line = join(tabs, gap(2))
    head = [spread(line, clip(aside, width - measure(line) - 2), width), *[[]] * (height >= 12)]
    return fit_block([*head, *_content(state, ticket, details, width, height - len(head))], width, height)


def _content(
    state: ViewState, ticket: TicketView, details: TicketDetails, width: int, height: int
) -> list[Line]:
    tab, need, layout = state.tab, ticket["needs"], state.layout
    has_pane = ticket["agent"] and ticket["agent"]["pane"]
    if tab == "now" and not need:
        started = ticket["phase"] not in ("todo", "queued", "backlog", "done", "archived")
        tab = "screen" if has_pane and ticket["phase"] != "ready" else "thread" if started else "task"
    layout.wants_diff = tab == "diff" or bool(
        tab == "now" and need and need["kind"] in ("merge", "checkpoint")
    )
    if tab == "screen":
        return (
            live_screen(state, ticket["id"], width, height)
            if has_pane
            else wrap("It has no pane.", width, "muted")
        )
    if tab == "now":
        page = _page(pages.decision_page, ticket, details.detail, details.diff, width)
    elif tab == "diff" and details.diff:
        page = _page(pages.diff_page, details.diff, width)
    elif tab != "diff" and details.detail:
        make = {"task": pages.task_page, "thread": pages.thread_page, "checks": pages.checks_page}[tab]
        page = _page(make, details.detail, width)
    else:
        return wrap(details.trouble, width, "muted") or [[span("…", "muted")]]
    layout.rows, layout.files = height, page.files
    layout.overflow = max(0, len(page.lines) - height)
    start = layout.overflow if page.opens_at_end else 0
    layout.top = min(start if state.scroll is None else state.scroll, layout.overflow)
    if layout.top == start:
        state.scroll = None  # A thread that is read to its end follows new events.
    lines = page.window(layout.top, height)
    layout.shows_need = tab == "now" and layout.top + height >= page.must_read
    spare = height - len(lines) - 1
    if tab == "now" and has_pane and not layout.wants_diff and spare >= SMALLEST_SCREEN:
        lines += [[], *live_screen(state, ticket["id"], width, spare)]
    return lines


def _page(make: Callable[..., Page], *sources: Any) -> Page:
    if _last_page[0] != (make, sources):
        _last_page[:] = (make, sources), make(*sources)
    page: Page = _last_page[1]
    return page


def _steps(state: ViewState, ticket: TicketView, details: TicketDetails) -> tuple[list[Line], int]:
    """The workflow's steps, and the place of the current one."""
    steps = details.detail["steps"] if details.detail else []
    lines = []
    for step in steps:
        glyph, style = STEP_LOOKS[step["state"]]
        if step["state"] == "current" and ticket["needs"]:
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


def _trails(state: ViewState, ticket: TicketView, details: TicketDetails, width: int) -> list[Line]:
    """The facts, for a panel too narrow to have them at its side."""
    lines = [_trail(*_steps(state, ticket, details), width)]
    if moment := ticket["moment"]:
        name = span(f"{moment['name']}: ", "ready")
        lines.append([name, *_trail(_milestone(ticket), moment["current"], width - name.width)])
    lines += [join(([span(f"{name} ", "muted"), *value] for name, value in _particulars(state, ticket)), DOT)]
    return [*lines, [span("─" * width, "border")]]


def _facts(state: ViewState, ticket: TicketView, details: TicketDetails, height: int) -> list[Line]:
    steps, current = _steps(state, ticket, details)
    moment = [[span(ticket["moment"]["name"], "ready")]] if ticket["moment"] else []
    moment += ([gap(2), *step] for step in _milestone(ticket))
    particulars = [
        row
        for name, value in _particulars(state, ticket)
        for row in fold([span(f"{name:<9}", "muted"), *value], FACTS_WIDTH, 9)[:3]
    ]
    if len(steps) + len(moment) + min(len(particulars), 3) + 1 > height:
        steps = _packed(steps, FACTS_WIDTH) if len(steps) < 9 else [_trail(steps, current, FACTS_WIDTH)]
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
        ("after", links(open_blockers(state, ticket))),
        ("before", links(state.snapshot.dependants.get(ticket["id"], []))),
        ("pr", said(ticket["pr"])),
        ("branch", said(ticket["branch"])),
        ("commit", said((ticket["commit"] or "")[:7])),
    ]
    return [(name, value) for name, value in facts if value]
