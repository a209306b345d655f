"""What stands in for a view that has no ticket."""

from ..draw.fragments import hint
from ..draw.rows import Rows
from ..draw.spans import Line, fit, fold, gap, measure, span
from ..state.view_state import ViewState
from .line_view import LineView

SMALLEST = (40, 12)
FIRST_STEPS = (
    ("wavedeck demo", "watch an epic run, with no account"),
    ("wavedeck init", "find your tracker, agent and tests"),
    ('wavedeck new "…"', "have an agent draft an epic"),
    ("wavedeck run ID", "start an epic, or a single ticket"),
)


class EmptyView(LineView):
    def make_rows(self, width: int, height: int) -> Rows:
        too_small = [[span("The console needs {}x{} or more.".format(*SMALLEST))]]
        lines = too_small if self.state.ticket else _why_empty(self.state)
        rows = [[gap((width - measure(row)) // 2), *row] for line in lines for row in fold(line, width - 4)]
        return Rows.of([*[[]] * ((height - len(rows)) // 2), *rows])


def _why_empty(state: ViewState) -> list[Line]:
    snapshot = state.snapshot
    if not snapshot and state.welcome is None:
        return [[span("…", "muted")]]
    if not snapshot or not snapshot.tickets:
        steps = [fit([span(f"{line:<18}", "accent"), span(why, "muted")], 53) for line, why in FIRST_STEPS]
        why = state.welcome or "Nothing is running, and there is no ticket to show."
        motto = span("Tickets in, checked merges out.", "muted")
        task = [] if state.read_only else hint(state.keys.first("do"), "has an agent do one task now", "do")
        return [[span("≋ wavedeck", "bold accent")], [motto], [], [span(why)], task, [], *steps]
    if state.query:
        clear = hint(state.keys.first("back"), "clear the filter", "back")
        return [[span(f"Nothing here matches {state.query}", "bold")], clear]
    if state.view == "wall":
        soon = span("Each one's screen appears here as it starts.", "muted")
        return [[span("No agent is at work.", "bold")], [soon]]
    if state.view != "inbox":
        return [[span("There is no ticket here.", "bold")]]
    if state.needs_outside:
        onward = hint(state.keys.first("next"), "goes there", "next")
        return [[span(f"◆ {state.needs_outside:,} waiting in other repositories.", "bold attention")], onward]
    busy = snapshot.counts["working"] + snapshot.counts["landing"]
    return [
        [span("✓ Nothing needs you.", "bold success")],
        [span(f"{busy:,} under way." * bool(busy), "muted")],
    ]
