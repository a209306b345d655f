"""A review in progress: the change as it was fetched, its comments, and where the reader is in it."""

import re
import sys
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from typing import NamedTuple

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.diffs import Diff
from wavedeck.supervisor.service.api.views import CommentView, ReviewView, TicketView

from .diff_rows import DiffRow, DiffRows, FileRows

FILES_FROM, SPLIT_FROM = 100, 140  # Columns.
NO_CHANGE = DiffRows(Diff("", "", b""))


class ShownComment(NamedTuple):
    number: int
    place: str
    text: str
    is_sent: bool
    quote: str  # Its lines, if it cannot stand under them.
    is_left: bool


class Stop(NamedTuple):
    """Where the cursor can rest: a row, two side by side, a comment, or else the heading of a file."""

    file: FileRows | None
    left: DiffRow | None = None
    right: DiffRow | None = None
    comment: ShownComment | None = None
    is_split: bool = False


def search_pattern(query: str) -> re.Pattern[str]:
    """Case counts once the query has a capital."""
    return re.compile(re.escape(query), re.IGNORECASE if query == query.lower() else 0)


def every_row(diff: Diff) -> DiffRows:
    return DiffRows(diff, sys.maxsize)


class ReviewState:
    def __init__(self, ticket: TicketView, width: int) -> None:
        self.ticket, self.width = ticket, width  # The ticket's token is that of the change that is shown.
        self.review: ReviewView | None = None
        self.whole = self.since = NO_CHANGE
        self.shows_since = self.is_stale = self.has_later_work = self.is_left = False
        self.wants_split: bool | None = None  # Until the reader says, the width decides.
        self.wants_files: bool | None = None
        self.trouble = self.query = ""
        self.stops: list[Stop] = []
        self.places: dict[str, list[int]] = defaultdict(list)  # The stops of each file, hunk, comment, match.
        self.unsent: Counter[str] = Counter()  # By path.
        self.cursor = 0
        self.anchor: int | None = None  # The other end of a range.

    @property
    def diff(self) -> DiffRows:
        return self.since if self.shows_since else self.whole

    @property
    def is_split(self) -> bool:
        return self.width >= SPLIT_FROM if self.wants_split is None else self.wants_split

    @property
    def has_files(self) -> bool:
        wanted = self.width >= FILES_FROM if self.wants_files is None else self.wants_files
        return wanted and bool(self.diff.files or not self.review)

    @property
    def to_send(self) -> int:
        """The comments that wait on a decision. Answering an agent's dialog leaves them where they are."""
        need = self.ticket["needs"]
        return 0 if need and need["kind"] == "dialog" else self.unsent.total()

    @property
    def stop(self) -> Stop:
        return self.stops[self.cursor] if self.stops else Stop(None)

    @property
    def chosen(self) -> range:
        first, last = sorted((self.cursor, self.cursor if self.anchor is None else self.anchor))
        return range(first, last + 1)

    @property
    def file_index(self) -> int:
        return max(0, bisect_right(self.places["file"], self.cursor) - 1)

    def row_at(self, stop: Stop) -> DiffRow | None:
        return (stop.left or stop.right) if self.is_left else (stop.right or stop.left)

    def go_to(self, index: int) -> None:
        """A range stays within its file."""
        first, end = 0, len(self.stops)
        if self.anchor is not None:
            starts = [*self.places["file"], end]
            at = bisect_right(starts, self.anchor)
            first, end = starts[at - 1] + 1, starts[at]
        self.cursor = max(first, min(index, end - 1))

    def beyond(self, kind: str, step: int) -> int:
        """The next stop of a kind. Matches and comments go round."""
        places = self.places[kind]
        at = bisect_right(places, self.cursor) if step > 0 else bisect_left(places, self.cursor) - 1
        if not places or (kind in ("file", "hunk") and not 0 <= at < len(places)):
            raise Refusal(f"There is no {'later ' if step > 0 else 'earlier '}{kind}.")
        return places[at % len(places)]

    def find(self, query: str) -> None:
        self.query, has = query, search_pattern(query).search
        self.places["match"] = [
            index
            for index, (file, left, right, comment, _) in enumerate(self.stops if query else ())
            if (left and has(left.raw))
            or (right and right.sign != "@" and has(right.raw))
            or (not (left or right) and has(comment.text if comment else file.path if file else ""))
        ]

    def go_to_line(self) -> None:
        """From a heading or a sent comment, to the nearest line of its file."""
        lines = (
            (abs(at - self.cursor), -at)
            for at, stop in enumerate(self.stops)
            if stop.file is self.stop.file and (row := self.row_at(stop)) and row.sign != "@"
        )
        if self.anchor is None and (nearest := min(lines, default=None)):
            self.cursor = -nearest[1]

    def place(self) -> str:
        """The chosen lines, as `comment` names them: by new numbers, unless their changes are removals."""
        file, stops = self.stop.file, self.stops[self.chosen.start : self.chosen.stop]
        rows = [row for stop in stops if (row := self.row_at(stop)) and row.sign != "@"]
        if not (file and rows):
            raise Refusal("A comment goes on a line of the diff. Move to one.")
        signs = {row.sign for row in rows}
        is_old = "-" in signs and ("+" not in signs or (self.is_left and self.stop.is_split))
        numbers = [number for row in rows if (number := row.old if is_old else row.new)]
        return f"{file.path}:{'-' * is_old}{numbers[0]}" + f"-{numbers[-1]}" * (len(numbers) > 1)

    def arrange(self) -> None:
        """Lays out the stops. The cursor and the range keep to their lines."""
        cursor, anchor = self.stop, None if self.anchor is None else self.stops[self.anchor]
        under, stops, places = self._comments(), list[Stop](), defaultdict[str, list[int]](list)

        def add_comments(file: FileRows | None, key: DiffRow | FileRows | None) -> None:
            for comment in under.pop(key, ()):
                places["comment"].append(len(stops))
                stops.append(Stop(file, comment=comment, is_split=is_split and not comment.quote))

        is_split = False
        add_comments(None, None)
        for file in self.diff.files:
            places["file"].append(len(stops))
            stops.append(Stop(file))
            # A new or a deleted file would leave half of the screen empty.
            is_split, was_changed = self.is_split and file.kind not in ("added", "deleted"), False
            add_comments(file, file)
            for left, right in file.side_by_side() if is_split else ((None, row) for row in file.rows):
                sign = right.sign if right else "-"
                if sign in "+-" and not was_changed:
                    places["hunk"].append(len(stops))
                was_changed = sign in "+-"
                stops.append(Stop(file, left, right, None, is_split and sign != "@"))
                for row in (left, right) if under else ():
                    if row in under:
                        add_comments(file, row)
        if notice := self.diff.diff.cut_notice:
            stops.append(Stop(None, right=DiffRow("@", 0, 0, notice)))
        self.stops, self.places = stops, places
        self.anchor = self.index_of(anchor) if anchor else None
        found = self.index_of(cursor)
        self.go_to(self.cursor - bool(cursor.comment) if found is None else found)
        self.find(self.query)

    def turn_to(self, since: bool) -> None:
        """To what is new since the last look, or to the whole change."""
        stop = self.stop
        self.shows_since, self.anchor = since, None
        self.arrange()
        self._return_to(stop)

    def index_of(self, stop: Stop) -> int | None:
        """Where a stop of an earlier layout is now."""
        if row := self.row_at(stop):
            return next((at for at, now in enumerate(self.stops) if row is now[1] or row is now[2]), None)
        if comment := stop.comment:
            comments = ((at, self.stops[at].comment) for at in self.places["comment"])
            return next(
                (at for at, now in comments if now and now._replace(text=comment.text) == comment), None
            )
        return next((at for at in self.places["file"] if self.stops[at].file is stop.file), None)

    def _return_to(self, stop: Stop) -> None:
        """In another diff: the nearest line of the same file, or failing that the first change."""
        number = (row.new or row.old) if (row := self.row_at(stop)) else 0
        near = (
            (abs(now.right.new - number), at)
            for at, now in enumerate(self.stops if stop.file else ())
            if now.right and now.right.new and now.file and stop.file and now.file.path == stop.file.path
        )
        self.go_to(min(near, default=(0, next(iter(self.places["hunk"]), 0)))[1])

    def _comments(self) -> dict[DiffRow | FileRows | None, list[ShownComment]]:
        """By what each stands under: its last line, or else its file's heading, or else nothing."""
        under: dict[DiffRow | FileRows | None, list[ShownComment]] = {}
        comments, sent = (self.review["comments"], self.review["sent"]) if self.review else ([], [])
        self.unsent = Counter(comment["path"] for comment in comments)
        for is_sent, view in [*((True, each) for each in sent), *((False, each) for each in comments)]:
            files = [file for file in self.diff.files if view["path"] in (file.path, file.old_path)]
            row = _row_of(view, [row for file in files for row in file.rows], self.diff.diff.new)
            if row and is_sent and row.sign == "-" and not view["removed"]:
                row = row.partner or row  # Under the agent's answer to it.
            quote, is_left = "" if row else view["lines"] or " ", bool(row and row.sign == "-")
            comment = ShownComment(view["number"], view["place"], view["text"], is_sent, quote, is_left)
            under.setdefault(row or next(iter(files), None), []).append(comment)
        return under


def _row_of(comment: CommentView, rows: list[DiffRow], commit: str) -> DiffRow | None:
    """Its numbers hold only for the commit that it was made on. Elsewhere, it follows its line's text."""
    last, text = comment["last"], comment["lines"].rpartition("\n")[2]
    if comment["commit"] == commit and not comment["removed"]:
        return next((row for row in rows if row.new == last), None)
    if text == "…" and comment["commit"] == commit:  # Its quotation was cut short.
        return next((row for row in rows if row.old == last), None)
    texts, is_telling = (text, f"{text}\r"), any(map(str.isalnum, text))
    same = [row for row in rows if row.raw in texts and row.sign != "@"]
    if comment["removed"]:
        same = [row for row in same if row.old]
    near = [row for row in same if is_telling or last in (row.old, row.new)]
    numbers = {row: [row.old] if comment["removed"] else filter(None, (row.old, row.new)) for row in near}
    return min(near, key=lambda row: min(abs(number - last) for number in numbers[row]), default=None)
