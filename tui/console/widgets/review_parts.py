"""What surrounds the review's diff: its title, a banner, the files and the keys."""

from functools import partial
from posixpath import basename, dirname

from ...text import count, time_of_day
from ..draw.diff_lines import tally
from ..draw.fragments import DOT, cursor, hint, label_of
from ..draw.review_lines import KINDS, file_facts, tail_of
from ..draw.rows import LazyLine, Rows
from ..draw.spans import Line, first_to_fit, fold, gap, join, measure, span, spread, under
from ..state.diff_rows import DiffRows
from ..state.review_state import ReviewState
from ..state.view_state import ViewState
from .line_view import FittedLines, LineView

NARROWEST_LIST = 24


class ReviewPart(LineView):
    def __init__(self, state: ViewState, reading: ReviewState) -> None:
        super().__init__(state)
        self.reading = reading

    def key(self, name: str, word: str) -> Line:
        keys = self.state.keys.review
        is_barred = self.state.read_only and keys.table[name].needs_control
        return [] if is_barred else hint(keys.first(name), word, name)


class ReviewTitle(ReviewPart):
    def make_rows(self, width: int, height: int) -> Rows:
        state, reading, ticket = self.state, self.reading, self.reading.ticket
        now = state.snapshot.tickets.get(ticket["id"], ticket) if state.snapshot else ticket
        name = [span(" Review ", "bold reverse accent"), span(f" {ticket['id']}  ", "bold accent")]
        facts = [
            [span(f"✎ {unsent} unsent", "bold attention")] if (unsent := reading.unsent.total()) else [],
            [span("read-only", "attention")] if state.read_only else [],
            [label_of(state, now).drawn("bold")],
            [span(reading.whole.diff.new[:7], "muted")] if reading.whole.diff.new else [],
        ]
        choices = [[gap(2), *join(facts[:kept], DOT), gap(1)] for kept in (4, 3, 2)]
        right = first_to_fit(choices, width - measure(name) - min(len(ticket["title"]), width // 6))
        return Rows([spread([*name, span(ticket["title"], "bold")], right, width)])


class ReviewBanner(ReviewPart, FittedLines):
    def lines(self, width: int) -> list[Line]:
        reading, since = self.reading, self.reading.review and self.reading.review["since"]
        said: list[Line] = []
        if trouble := self.state.outage or (reading.review and reading.trouble):
            said.append([span(f"! {trouble}", "error")])
        if reading.is_stale:
            words = f"! {reading.ticket['id']} has changed. This is how it was.  "
            said.append([span(words, "bold attention"), *self.key("reload", "show it as it is now")])
        elif since and (reading.since.files or since["rejected"] or reading.shows_since):
            when = f"you {'sent it back' if since['rejected'] else 'looked'} at {time_of_day(since['time'])}"
            what = count(len(reading.since.files), "file") if reading.since.files else "Nothing"
            other = self.key("since", "whole change" if reading.shows_since else "show only that")
            said.append([span(f"● {what} changed since {when}.  ", "working"), *other])
            if reading.shows_since and since["conflicts"]:
                clashed = ", ".join(since["conflicts"])
                said.append([span(f"! Shown against its conflict with the base: {clashed}", "attention")])
        if reading.has_later_work:
            later = "! This is what would ship. Its folder has later work, which ships only if handed in."
            said.append([span(later, "attention")])
        if reading.diff.diff.is_cut:
            said.append([span(f"! The diff is too long. {reading.diff.diff.cut_notice}", "attention")])
        return [[gap(1), *row] for line in said for row in fold(line, width - 2, 2)]


class ChangedFiles(ReviewPart):
    """Under their folders."""

    def __init__(self, state: ViewState, reading: ReviewState) -> None:
        super().__init__(state, reading)
        self._listed: DiffRows | None = None
        self._entries: list[int | str] = []
        self._widest, self._followed = 0, (-1, 0)

    def wanted_width(self, most: int) -> int:
        self._list()
        return min(max(NARROWEST_LIST, self._widest), most)

    def adjust(self, width: int, height: int) -> None:
        """It follows the cursor's file only when that changes, so that the wheel can scroll it."""
        self._list()
        if (wanted := (self.reading.file_index, height)) != self._followed and self._entries:
            self._followed, row = wanted, self._entries.index(wanted[0])
            self._put_on_top(max(0, min(max(self.top, row + 2 - height), row - 1)))

    def make_rows(self, width: int, height: int) -> Rows:
        return Rows(list[LazyLine](partial(self._line, entry, width) for entry in self._entries))

    def _list(self) -> None:
        if (diff := self.reading.diff) is self._listed:
            return
        self._listed, self._entries, self._followed, folder = diff, [], (-1, 0), ""
        for index, file in enumerate(diff.files):
            if (own := dirname(file.path)) != folder:
                self._entries += [f"{own}/"] * bool(own)
                folder = own
            self._entries.append(index)
        self._widest = max((len(basename(f.path)) + measure(tally(f)) for f in diff.files), default=0) + 10

    def _line(self, entry: int | str, width: int) -> Line:
        if isinstance(entry, str):
            return [gap(1), tail_of(entry, width - 2, "muted")]
        file, is_chosen = self.reading.diff.files[entry], entry == self.reading.file_index
        name = [gap("/" in file.path), KINDS[file.kind], span(f" {basename(file.path)}")]
        facts = file_facts(file, self.reading.unsent[file.path])
        line = spread([cursor(is_chosen), *name], [*facts, gap(1)], width)
        line = [part._replace(click=("file", str(entry))) for part in line]
        return under(line, "bold on selection" if is_chosen else "")


class ReviewKeys(ReviewPart):
    def make_rows(self, width: int, height: int) -> Rows:
        reading, stop, key = self.reading, self.reading.stop, self.key
        can, unsent, keys = reading.ticket["can"], reading.to_send, self.state.keys.review
        is_own = bool(stop.comment and not stop.comment.is_sent)
        is_line = bool((row := reading.row_at(stop)) and row.sign != "@")
        may_pass = not (unsent or reading.is_stale)
        offers = [
            (reading.query, [span(f" / {reading.query[:20]}: {self._found()} ", "bold reverse ready")]),
            (reading.query, self._pair("next", "previous_match", "match")),
            (is_own, join([key("comment", "edit"), key("delete_comment", "delete")], gap(2))),
            (is_line or reading.anchor is not None, key("comment", "comment")),
            (is_line, key("range", "range" if reading.anchor is None else "drop range")),
            ("reject" in can, key("reject", f"send {count(unsent, 'comment')}" if unsent else "reject")),
            ("merge" in can and may_pass, key("merge", "merge")),
            ("approve" in can and may_pass, key("approve", "approve")),
            (reading.diff.files[1:], hint(keys.first("left") + keys.first("right"), "file", "right")),
            (reading.places["hunk"][1:], self._pair("previous_hunk", "next_hunk", "hunk")),
            (reading.stops and not reading.query, key("filter", "search")),
            (reading.places["comment"], self._pair("previous_comment", "next_comment", "comments")),
            (stop.is_split, key("side", "other side")),
            (reading.stops, key("split", "unified" if reading.is_split else "side by side")),
            (reading.diff.files[1:], key("files", "files")),
        ]
        back = key("back", "clear" if reading.query or reading.anchor is not None else "back")
        left, right = Line(), [*join([back, key("help", "help")], gap(2)), gap(1)]
        for applies, offer in offers:
            more = join([left, offer], gap(2))
            if applies and measure(more) + measure(right) + 3 <= width:
                left = more
        return Rows([spread([gap(1), *left], right, width)])

    def _pair(self, one: str, other: str, word: str) -> Line:
        keys = self.state.keys.review
        return [span(keys.first(one), "bold accent", (one,)), gap(1), *self.key(other, word)]

    def _found(self) -> str:
        matches, at = self.reading.places["match"], self.reading.cursor
        return f"{matches.index(at) + 1:,}/{len(matches):,}" if at in matches else f"{len(matches):,}"
