"""The review's diff. It scrolls from stop to stop, so only those in view are ever measured or drawn."""

from functools import lru_cache

from textual import events

from ..draw.review_lines import file_heading, stop_lines
from ..draw.rows import Rows
from ..draw.spans import Line, gap, wrap
from ..state.review_state import ReviewState, Stop
from ..state.view_state import ViewState
from .line_view import WHEEL_ROWS, LineView, Shifted

Spot = tuple[int, int]  # A stop, and one of its lines.
NARROWEST = 24
MARGIN = 3  # Lines kept in view around the cursor.


class DiffView(LineView):
    def __init__(self, state: ViewState, reading: ReviewState) -> None:
        super().__init__(state)
        self.reading = reading
        self.covered = 0  # Its last rows, while a box to type in lies over them.
        self._first: Spot = (0, 0)
        self._followed: object = None
        self._spots: list[Spot] = []
        self._draw = lru_cache(512)(stop_lines)

    def adjust(self, width: int, height: int) -> None:
        if not self.reading.stops:
            self._spots = []
            return
        if self._followed != self._subject:
            self._follow()
        self._first = min(self._first, self._last_first)
        self._spots = self._from(self._first, height)

    def make_rows(self, width: int, height: int) -> Rows:
        reading = self.reading
        if not reading.stops:
            return Rows.of([[], *([gap(2), *line] for line in wrap(self._why_empty(), width - 4, "muted"))])
        lines = [self._lines(index)[part] for index, part in self._spots]
        # The heading of the file stays in view.
        top = reading.stops[self._first[0]]
        if top.file and top != Stop(top.file) and height > MARGIN:
            lines[0] = file_heading(top.file, width, False)
        return Rows.of(lines)

    def step(self, step: int) -> None:
        """A stop that is taller than the view is scrolled through."""
        if not self.reading.stops:
            return
        cursor = self.reading.cursor
        lines = len(self._lines(cursor))
        end = (cursor, lines - 1) if step > 0 else self._moved((cursor, 0), -1)
        if lines > self._height - MARGIN and end not in self._spots:
            self._first = self._moved(self._first, step)
        else:
            self.reading.go_to(cursor + step)

    def turn(self, pages: float) -> None:
        """The cursor keeps its place on the screen, until the diff ends."""
        if self.reading.stops:
            rows, reading = int(pages * max(2, self._height - 2)), self.reading
            spot = next((spot for spot in self._spots if spot[0] == reading.cursor), (reading.cursor, 0))
            reading.go_to(self._moved(spot, rows)[0])
            self._scroll(rows)

    def bring_up(self, above: int) -> None:
        """After a jump. A stop that is well in view stays where it is, but for a file's heading."""
        cursor = self.reading.cursor
        if not above or (cursor, 0) not in self._spots[MARGIN:-MARGIN]:
            self._first = self._moved((cursor, 0), -min(above, self._height // 3))
            self._followed = self._subject

    def wheel(self, step: int) -> None:
        if self.reading.stops:
            self._scroll(WHEEL_ROWS * step)
            self.app.post_message(Shifted())

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.reading.anchor = None
        self.reading.is_left = self.reading.is_split and event.x < self.outer_size.width // 2
        self._point(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        """Dragging chooses a range."""
        reading, before = self.reading, self.reading.cursor
        if event.button == 1:
            starts = reading.anchor is None and reading.stop.file and reading.row_at(reading.stop)
            reading.anchor = before if starts else reading.anchor
            self._point(event)
            if starts and reading.cursor == before:
                reading.anchor = None

    def _point(self, event: events.MouseEvent) -> None:
        if (offset := event.get_content_offset(self)) is not None and offset.y < len(self._spots):
            self.reading.go_to(self._spots[offset.y][0])
            if offset.y:  # The first line may lie under the heading.
                self._followed = self._subject
            self.app.post_message(Shifted())

    @property
    def _height(self) -> int:
        return max(1, self.container_size.height - self.covered)

    @property
    def _subject(self) -> object:
        return self.reading.cursor, self.reading.stop, self._height, self.container_size.width

    @property
    def _last_first(self) -> Spot:
        last = len(self.reading.stops) - 1
        return self._moved((last, len(self._lines(last)) - 1), 1 - self._height)

    def _why_empty(self) -> str:
        reading = self.reading
        if not reading.review:
            return reading.trouble or "Reading the change…"
        return "Nothing has changed since." if reading.shows_since else "No change yet."

    def _lines(self, index: int) -> list[Line]:
        reading, stop, side = self.reading, self.reading.stops[index], ""
        if index in reading.chosen:
            side = "left" if stop.left and (reading.is_left or not stop.right) else "right"
        width = max(self.container_size.width, NARROWEST)
        return self._draw(stop, width, reading.query, side)

    def _moved(self, spot: Spot, rows: int) -> Spot:
        last = len(self.reading.stops) - 1
        index, part = min(spot[0], last), spot[1] + rows
        while part < 0 and index:
            index -= 1
            part += len(self._lines(index))
        while part >= len(self._lines(index)) and index < last:
            part -= len(self._lines(index))
            index += 1
        return index, max(0, min(part, len(self._lines(index)) - 1))

    def _from(self, spot: Spot, rows: int) -> list[Spot]:
        spots = [self._moved(spot, 0)]
        while len(spots) < rows and (following := self._moved(spots[-1], 1)) != spots[-1]:
            spots.append(following)
        return spots

    def _follow(self) -> None:
        cursor, margin = self.reading.cursor, max(1, min(MARGIN, self._height // 4))
        lowest = self._moved((cursor, len(self._lines(cursor)) - 1), margin + 1 - self._height)
        self._first = min(max(self._first, lowest), self._moved((cursor, 0), -margin))
        self._followed = self._subject

    def _scroll(self, rows: int) -> None:
        """The cursor is drawn along."""
        self._first = min(self._moved(self._first, rows), self._last_first)
        spots = self._from(self._first, self._height)
        highest = spots[min(1, len(spots) - 1)][0] if self._first != (0, 0) else 0
        self.reading.go_to(wanted := max(highest, min(self.reading.cursor, spots[-1][0])))
        self._followed = self._subject if self.reading.cursor == wanted else None
