"""The base of the console's widgets: a scroll view on the Line API that repaints only what changed."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

from rich.segment import Segment
from rich.style import Style as RichStyle
from textual import events
from textual.content import Content
from textual.geometry import NULL_SPACING, Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from ..draw.rows import Rows, made
from ..draw.spans import Click, Line, Span, fit
from ..state.view_state import ViewState
from ..theming import ThemeStyles

WHEEL_ROWS = 3


@dataclass
class Clicked(Message):
    click: Click


class Shifted(Message):
    """A view has other lines in sight, though the state is as it was."""

    def can_replace(self, message: Message) -> bool:
        return isinstance(message, Shifted)


def as_content(state: ViewState, line: Line) -> Content:
    """For Textual's own widgets, which would read a string as markup."""
    resolve = state.theme.resolve
    return Content.assemble(*((s.text, Style.from_rich_style(resolve(s.style, s.click))) for s in line))


class LineView(ScrollView, can_focus=False, inherit_bindings=False):
    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self.state, self.rows = state, Rows()
        self.auto_links = False
        self._in_sight: list[Line] = []

    def adjust(self, width: int, height: int) -> None:
        """Updates what the view keeps for itself, after a change of the state or of its size."""

    def make_rows(self, width: int, height: int) -> Rows:
        """Like all drawing, this changes nothing."""
        raise NotImplementedError

    def wanted_top(self) -> int:
        return self.top

    @property
    def top(self) -> int:
        return int(self.scroll_y)

    @property
    def room(self) -> int:
        """For the rows that scroll."""
        return max(1, self.container_size.height - len(self.rows.head) - len(self.rows.foot))

    @property
    def below(self) -> int:
        return max(0, self.rows.height - self.top - self.room)

    def show(self) -> None:
        """Catches up with the state."""
        before = self._in_sight
        self._catch_up()
        pairs = enumerate(zip_longest(before, self._in_sight, fillvalue=Line()))
        width = self.container_size.width
        if changed := [_changed_part(old, new, y, width) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def scroll_by(self, rows: int) -> None:
        self._put_on_top(max(0, min(rows, self.below) + self.top))

    def wheel(self, step: int) -> None:
        self.scroll_by(WHEEL_ROWS * step)
        self.app.post_message(Shifted())

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.wheel(1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.wheel(-1)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual would make each strip anew, and so style all of a list whenever it scrolls."""
        self._ground = self.rich_style
        if self.gutter != NULL_SPACING:
            return super().render_lines(crop)
        strips, background = [self.render_line(y) for y in crop.line_range], self.background_colors[1]
        for each in self.get_line_filters():
            strips = [strip.apply_filter(each, background) for strip in strips]
        return [strip.crop_extend(*crop.column_span, self._ground) for strip in strips]

    def render_line(self, y: int) -> Strip:
        line = tuple(self._in_sight[y]) if y < len(self._in_sight) else ()
        return _strip(line, self.container_size.width, self._ground, self.state.theme)

    def _catch_up(self) -> None:
        width, height = self.container_size
        if width and height:
            self.adjust(width, height)
            rows = self.rows = self.make_rows(width, height)
            # Assigning it would lay out the whole screen, which is for scrollbars, and there are none.
            self.set_reactive(Widget.virtual_size, Size(width, rows.height + height - self.room))
            self._put_on_top(max(0, min(self.wanted_top(), rows.height - self.room)))
            self._in_sight = [*made(rows.head), *rows.window(self.top, self.room), *made(rows.foot)]

    def _put_on_top(self, row: int) -> None:
        self.set_reactive(Widget.scroll_y, float(row))

    def _size_updated(
        self, size: Size, virtual_size: Size, container_size: Size, layout: bool = True
    ) -> bool:
        """The Resize event comes after the paint, which would show one frame of the old lines."""
        before = self.container_size
        updated = super()._size_updated(size, virtual_size, container_size, layout)
        if self.container_size != before:
            self._catch_up()
            self.app.post_message(Shifted())
        return updated


@lru_cache(256)
def _strip(line: tuple[Span, ...], width: int, ground: RichStyle, theme: ThemeStyles) -> Strip:
    """A strip keeps its own filtered forms and its escape sequences."""
    parts = (Segment(s.text, ground + theme.resolve(s.style, s.click) + s.paint) for s in fit([*line], width))
    return Strip(parts, width)


def _changed_part(old: Line, new: Line, y: int, width: int) -> Region:
    """From the first span that differs to the end of the line."""
    x = 0
    for was, now in zip(old, new, strict=False):
        if was != now:
            break
        x += now.width
    return Region(x, y, max(0, width - x), 1)


class FittedLines(LineView):
    """Takes as many rows as it has lines."""

    def lines(self, width: int) -> list[Line]:
        raise NotImplementedError

    def make_rows(self, width: int, height: int) -> Rows:
        return Rows.of(self.lines(width))

    def fit_within(self, width: int, most: int) -> int:
        self.styles.height = height = max(0, min(len(self.lines(width)), most))
        self.show()
        return height
