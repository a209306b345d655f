"""The waves: every ticket in the order of the plan, with what it waits on."""

from wavedeck.supervisor.service.api.views import TicketView

from ..draw.fragments import FLAKY, cursor, name_of, short_id
from ..draw.labels import COLUMNS, agent_label, need_label, phase_label, step_of, waited
from ..draw.rows import Rows
from ..draw.spans import Line, fit, gap, join, measure, span, spread, under
from ..state.status_index import COLUMN_OF, StatusIndex
from ..state.view_state import ViewState
from .ticket_list import TicketList

# Each column's width, and the narrowest table that has room for it. The title takes what is left.
SHAPE = {
    "wave": (4, 0),
    "id": (0, 0),
    "title": (0, 0),
    "template": (9, 120),
    "phase": (10, 0),
    "step": (12, 96),
    "host": (8, 76),
    "agent": (16, 76),
    "blockers": (12, 60),
}
BLOCKER, DEPENDANT = span("↑", "bold attention"), span("↓", "bold ready")


class Waves(TicketList):
    def height_above_panel(self, most: int) -> int:
        return min(len(self.names) + 2, most)

    def adjust(self, width: int, height: int) -> None:
        assert self.state.snapshot
        widths = {name: size for name, (size, least) in SHAPE.items() if width >= least}
        if not self.state.snapshot.status["hosts"]:
            widths.pop("host", None)
        widths["id"] = min(self.state.snapshot.longest_id + 2 * bool(self.state.marked), width // 4) + 2
        spare = width - 1 - sum(widths.values()) - len(widths)
        if "blockers" in widths and spare > 36:
            extra = (spare - 36) * 2 // 3
            widths["blockers"] += extra
            spare -= extra
        self._widths = widths | {"title": spare}

    def make_rows(self, width: int, height: int) -> Rows:
        headings = {name: [gap(2 * (name == "id")), span(name.upper(), "bold muted")] for name in SHAPE}
        return self.grid(width, (self._row(headings, width),), (_summary(self.state, width),))

    def cell(self, ticket: TicketView, at: int, width: int) -> list[Line]:
        assert self.state.snapshot
        cells = _cells(self.state, ticket, self._widths)
        above = self.state.snapshot.tickets[self.names[at - 1]]
        if at > self.first and ticket["wave"] and ticket["wave"] == above["wave"]:
            cells["wave"] = [span(" │", "border")]
        return [self._row(cells, width, ticket["id"] == self.state.selected)]

    def _row(self, cells: dict[str, Line], width: int, selected: bool = False) -> Line:
        line = join((fit(cells[name], size) for name, size in self._widths.items()), gap(1))
        return under(fit([cursor(selected), *line], width), "on selection" * selected)


def _cells(state: ViewState, ticket: TicketView, widths: dict[str, int]) -> dict[str, Line]:
    snapshot, chosen = state.snapshot, state.ticket or ticket
    assert snapshot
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
        "id": [relation, gap(1), *name_of(state, ticket, widths["id"] - 2)],
        "title": [*flaky, span(ticket["title"], "muted" if finished else "text")],
        "template": [span(ticket["template"], "muted")],
        "phase": [phase.drawn()],
        "step": [] if finished else [span(step_of(ticket))],
        "host": [span(ticket["host"] or "", "muted")],
        "agent": [doing.drawn(), span(f" {waited(ticket, state.now)}", "muted")] if doing else [],
        "blockers": _blockers(snapshot, ticket["blocked_by"], widths.get("blockers", 0)),
    }


def _blockers(snapshot: StatusIndex, names: list[str], room: int) -> Line:
    """The unfinished ones first, and a count of those that do not fit."""
    line: Line = []
    for at, name in enumerate(sorted(names, key=snapshot.is_finished)):
        if line and measure(line) + len(name) + 3 * (at + 1 < len(names)) > room:
            return [*line, span(f"+{len(names) - at}", "muted")]
        shown = short_id(name, room - 3 * (at + 1 < len(names)))
        line += [span(shown, "muted strike" if snapshot.is_finished(name) else "text"), gap(1)]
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
