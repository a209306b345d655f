"""The bottom of the screen: the last reply or event, and the keys that apply."""

from ..draw.fragments import clearing_actions, event_line, hint, hints
from ..draw.rows import Rows
from ..draw.spans import Line, fold, gap, join, measure, span, spread
from .line_view import FittedLines, LineView


class NoticeLine(FittedLines):
    def lines(self, width: int) -> list[Line]:
        if notice := self.state.notice:
            return [[gap(1), *row] for row in fold([span(notice.text, notice.style)], width - 2, 2)]
        latest = [gap(1), *event_line(self.state.activity[-1])] if self.state.activity else []
        return [[part._replace(style="muted", click=("activity",)) for part in latest]]


class KeyBar(LineView):
    """Textual's Footer remounts a widget for each key whenever the selection moves."""

    def make_rows(self, width: int, height: int) -> Rows:
        state, keys, ticket = self.state, self.state.keys, self.state.ticket
        parts = []
        if state.marked:
            parts.append([span(f" ✚ {len(state.marked):,} marked ", "bold reverse accent", ("back",))])
        if state.query:
            found = f" / {state.query[:24]}: {len(state.order):,} "
            parts.append([span(found, "bold reverse ready", ("filter",))])
        if parts or state.enlarged:
            parts.append(hint(keys.first("back"), "back" if state.enlarged else "clear", "back"))
        if state.enlarged and state.wants_diff and (diff := state.own_details.diff) and diff.files[1:]:
            parts.append(hint(keys.first("left") + keys.first("right"), "file", "right"))
        names = (
            [*clearing_actions(state, ticket), *keys.for_footer]
            if state.snapshot
            else ["repositories", "epics", "do", "summary"]
        )
        left, right = join(parts, gap(2)), [*hints(state, ["help", "quit"]), gap(1)]
        for name in dict.fromkeys(names):
            more = join([left, hints(state, [name])], gap(2))
            if measure(more) + measure(right) + 3 > width:
                break
            left = more
        return Rows([spread([gap(1), *left], right, width)])
