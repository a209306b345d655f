"""What needs a person in any repository, and how each repository stands."""

from collections import Counter

from wavedeck.supervisor.service.api.views import RepositoryView, TicketView

from ..draw.fragments import DOT, bar, cursor, gist_of, holds_up
from ..draw.labels import COLUMNS, RUN_LOOKS, state_label, waited
from ..draw.rows import Rows, made
from ..draw.spans import Line, fit, gap, join, span, spread, under
from ..state.repositories import Destination, Repositories
from ..state.status_index import COLUMN_OF
from ..state.view_state import ViewState
from .line_view import LineView

WIDEST_NAME = 20
COUNTED = {name: label.word for name, label in COLUMNS.items()} | {"needs": "for you"}


class RepositoryList(LineView):
    def __init__(self, state: ViewState, place: Destination) -> None:
        super().__init__(state)
        self.place = place

    def make_rows(self, width: int, height: int) -> Rows:
        every = self.state.repositories
        assert every
        widest = min(WIDEST_NAME, max((len(view["name"]) for view in every.views.values()), default=0))
        lines: list[Line] = []
        is_roomy = 3 * len(every.places) + 4 <= height

        def add(place: Destination, left: Line, right: Line, beneath: Line) -> None:
            lines.extend([[]] * is_roomy)
            selected = place == self.place
            name = fit([span(every.views[place.root]["name"], "bold ready")], widest)
            for row in (spread([*name, gap(2), *left], right, width - 3), [gap(widest + 2), *beneath]):
                line = fit([cursor(selected), gap(1), *row], width)
                lines.append(
                    under([part._replace(click=("go", *place)) for part in line], "on selection" * selected)
                )

        lines += [[], _heading(every)]
        for place, ticket in every.needs.items():
            add(place, *self._need(ticket))
        lines += [[], [span(f"REPOSITORIES {len(every.views):,}", "bold muted")]]
        for root, view in every.views.items():
            add(Destination(root), *_standing(view, width))
        return Rows.of(lines)

    def wanted_top(self) -> int:
        rows = enumerate(made(self.rows.lines))
        row = next((at for at, line in rows if line and line[0].click == ("go", *self.place)), 0)
        return max(min(self.top, row - 3), row + 2 - self.room)

    def _need(self, ticket: TicketView) -> tuple[Line, Line, Line]:
        left = [span(ticket["id"], "bold"), span(f"  {ticket['title']}")]
        right = [span(f"  {holds_up(ticket)}  {waited(ticket, self.state.now):>3}", "muted")]
        return left, right, [state_label(ticket).drawn("bold"), span(f"  {gist_of(ticket)}", "muted")]


def _heading(every: Repositories) -> Line:
    if every.needs:
        return [span(f"◆ NEEDS YOU {len(every.needs):,}", "bold attention")]
    if all(view["status"] for view in every.views.values()):
        return [span("✓ Nothing needs you.", "bold success")]
    return [span("Nothing needs you in those that can be read.", "bold attention")]


def _standing(view: RepositoryView, width: int) -> tuple[Line, Line, Line]:
    if not (status := view["status"]) or not (run := status["run"]):
        return [span(view["root"], "muted")], [], [span(f"✗ {view['fault']}", "error")]
    counts = Counter[str]("needs" if it["needs"] else COLUMN_OF[it["phase"]] for it in status["tickets"])
    done, total = counts["done"], counts.total()
    shares = bar([(done, "━", "success"), (total - done, "┄", "muted")], width // 8)
    left = [span(status["epic"] or "All runs", "bold"), span(f"  {status['title']}")]
    facts = [[span(*RUN_LOOKS[run["state"]])], [span("‖ paused", "attention")] * status["paused"]]
    facts += ([span(f"✗ {error}", "error")] for error in status["errors"][:1])
    facts += ([span(f"{n:,} {word}", "muted")] for name, word in COUNTED.items() if (n := counts[name]))
    return left, [gap(2), *shares, span(f"{done:,}/{total:,}".rjust(7), "bold")], join(facts, DOT)
