"""The widget that shows lines, and repaints only those that changed."""

from collections.abc import Callable
from dataclasses import dataclass

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from .draw.spans import Click, Line, fit
from .theming import ThemeStyles


class Canvas(Widget):
    ALLOW_SELECT = False

    @dataclass
    class Clicked(Message):
        click: Click
        double: bool

    def __init__(
        self,
        draw: Callable[[int, int], list[Line]],
        theme_styles: ThemeStyles,
        background: str = "background",
    ) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self._draw = draw
        self._theme_styles = theme_styles
        self._background = f"text on {background} "
        self.auto_links = False

    def redraw(self) -> None:
        width, height = self.size
        if not width or not height:
            return
        before, self.lines = self.lines, self._draw(width, height)
        if len(before) != len(self.lines):
            self.refresh()
            return
        changes = (_change(*pair, y, width) for y, pair in enumerate(zip(before, self.lines, strict=True)))
        if regions := list(filter(None, changes)):
            self.refresh(*regions)

    def use_theme(self, theme_styles: ThemeStyles) -> None:
        self._theme_styles = theme_styles
        self.refresh()

    def on_resize(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        resolve, background, width = self._theme_styles.resolve, self._background, self.size.width
        line = fit(self.lines[y] if y < len(self.lines) else [], width)
        return Strip(
            [Segment(s.text, resolve(background + s.style) + s.paint) for s in line if s.text], width
        )

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for part in self.lines[event.y] if 0 <= event.y < len(self.lines) else ():
            x -= part.width
            if x < 0:
                if part.click:
                    self.post_message(self.Clicked(part.click, event.chain == 2))
                return


def _change(old: Line, new: Line, y: int, width: int) -> Region | None:
    """From the first span that differs to the end of the line."""
    if old == new:
        return None
    x = 0
    for was, now in zip(old, new, strict=False):
        if was != now:
            break
        x += now.width
    return Region(x, y, width - x, 1)
