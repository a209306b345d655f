"""The waves: every ticket in the order of the plan, with what it waits on."""

from wavedeck.supervisor.service.api.views import TicketView

from ..state.status_index import COLUMN_OF, StatusIndex
from ..state.view_state import ViewState
from .fragments import FLAKY, cursor, name_of
from .labels import COLUMNS, agent_label, need_label, phase_label, waited
from .spans import Line, fit, fit_block, gap, join, keep_in_view, measure, span, spread, under

# Each column's width, and the narrowest table that has room for it. The title takes what is left.
SHAPE = {
    "wave": (4, 0),
    "id": (0, 0),
    "title": (0, 0),
    "template": (9, 120),
    "phase": (10, 0),
    "step": (12, 96),
    "agent": (16, 76),
    "blockers": (12, 60),
}
BLOCKER, DEPENDANT = span("↑", "bold attention"), span("↓", "bold ready")


def waves(state: ViewState, width: int, height: int) -> list[Line]:
    assert state.snapshot
    visible = state.layout.page = max(1, height - 2)
    top = state.tops["waves"] = keep_in_view(state.tops["waves"], state.index, visible, len(state.order))
    tickets = [state.snapshot.tickets[name] for name in state.order[top : top + visible]]
    widths = {name: size for name, (size, least) in SHAPE.items() if width >= least}
    longest = max(len(ticket["id"]) for ticket in tickets) + 2 * bool(state.marked)
    widths["id"] = min(longest, width // 4) + 2
    spare = width - 1 - sum(widths.values()) - len(widths)
    if "blockers" in widths and spare > 36:
        extra = (spare - 36) * 2 // 3
        widths["blockers"] += extra
        spare -= extra
    widths["title"] = spare

    def row(cells: dict[str, Line], selected: bool = False) -> Line:
        line = join((fit(cells[name], size) for name, size in widths.items()), gap(1))
        return fit([cursor(selected), *line], width)

    headings = {name: [span(name.upper(), "bold muted")] for name in SHAPE}
    lines = [row(headings | {"id": [gap(2), *headings["id"]]})]
    wave = None
    for ticket in tickets:
        selected, cells = ticket["id"] == state.selected, _cells(state, ticket, widths.get("blockers", 0))
        if ticket["wave"] and ticket["wave"] == wave:
            cells["wave"] = [span(" │", "border")]
        wave = ticket["wave"]
        lines.append(
            under(row(cells, selected), "on selection" if selected else "", ("select", ticket["id"]))
        )
    return [*fit_block(lines, width, height - 1), _summary(state, width)][:height]


def _cells(state: ViewState, ticket: TicketView, room: int) -> dict[str, Line]:
    snapshot, chosen = state.snapshot, state.ticket
    assert snapshot and chosen
    name = ticket["id"]
    relation = (
        BLOCKER
        if name in chosen["blocked_by"]
        else DEPENDANT
        if chosen["id"] in ticket["blocked_by"]
        else gap(1)
    )
    finished = COLUMN_OF[ticket["phase"]] == "done"
    phase = phase_label(ticket, name in snapshot.held)
    if ticket["needs"] and ticket["phase"] != "blocked":
        phase = phase._replace(glyph=COLUMNS["needs"].glyph, style="attention")
    doing = need_label(ticket) or (agent_label(ticket) if COLUMN_OF[ticket["phase"]] == "working" else None)
    flaky = [FLAKY, gap(1)] if ticket["flaky"] else []
    return {
        "wave": [span(f"{ticket['wave'] or '–':>2}", "bold accent" if ticket["wave"] else "muted")],
        "id": [relation, gap(1), *name_of(state, ticket)],
        "title": [*flaky, span(ticket["title"], "muted" if finished else "text")],
        "template": [span(ticket["template"], "muted")],
        "phase": [phase.drawn()],
        "step": [] if finished else [span(ticket["step"] or "")],
        "agent": [doing.drawn(), span(f" {waited(ticket, state.now)}", "muted")] if doing else [],
        "blockers": _blockers(snapshot, ticket["blocked_by"], room),
    }


def _blockers(snapshot: StatusIndex, names: list[str], room: int) -> Line:
    """The unfinished ones first, and a count of those that do not fit."""
    line: Line = []
    for at, name in enumerate(sorted(names, key=snapshot.is_finished)):
        if line and measure(line) + len(name) + 3 * (at + 1 < len(names)) > room:
            return [*line, span(f"+{len(names) - at}", "muted")]
        line += [span(name, "muted strike" if snapshot.is_finished(name) else "text"), gap(1)]
    return line[:-1]


def _summary(state: ViewState, width: int) -> Line:
    assert state.snapshot
    status = state.snapshot.status
    title, names = "Merge queue", status["merge_queue"]
    if not names:
        title, names = "Longest chain", status["critical_path"]
    chain = join(([span(name, "ready", ("select", name))] for name in names[:30]), span(" › ", "muted"))
    legend = [BLOCKER, span(" blocks it  ", "muted"), DEPENDANT, span(" waits on it  ", "muted")]
    place = span(f"{state.index + 1:,}/{len(state.order):,} ", "muted")
    left = [span(f" {title}  ", "bold muted"), *chain] if names else []
    return spread(left, [gap(1), *(legend if width >= 100 else []), place], width)
