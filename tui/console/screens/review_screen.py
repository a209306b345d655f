"""The review, which takes the whole screen, and the boxes to type in that open at its foot."""

from collections.abc import Awaitable, Callable

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.widgets import Input

from ...text import count
from ..draw.diff_lines import tally
from ..draw.fragments import DOT, hint
from ..draw.spans import Line, span
from ..state.review_state import ReviewState
from ..state.view_state import ViewState
from ..widgets.diff_view import DiffView
from ..widgets.footer import NoticeLine
from ..widgets.line_view import LineView, Shifted, as_content
from ..widgets.review_parts import ChangedFiles, ReviewBanner, ReviewKeys, ReviewTitle
from .composer import Composer
from .modal import FieldModal, Modal

UNDER_COMMENT_BOX = 2  # The rest of the box lies over the footer and the border.


class CommentBox(Composer):
    ON_ENTER = "keep"


class SearchBox(FieldModal[str]):
    def __init__(self, state: ViewState, reading: ReviewState, seek: Callable[[str], None]) -> None:
        field = Input(placeholder="Text in the code, the paths or the comments")
        super().__init__(state, "Search", [hint("enter", "keep", "enter")], field)
        self._reading, self._seek = reading, seek

    def aside(self) -> Line:
        found = len(self._reading.places["match"])
        return [span(count(found, "line"), "muted" if found else "attention")] if self.typed else []

    def edited(self) -> None:
        self._seek(self.typed)

    def submit(self) -> None:
        self.close(self.typed)


class ReviewScreen(Modal[None]):
    def __init__(self, state: ViewState, reading: ReviewState, do: Callable[..., Awaitable[None]]) -> None:
        super().__init__(state, "", [])
        self._reading, self._do = reading, do
        self.view, self._files = DiffView(state, reading), ChangedFiles(state, reading)
        self._title, self._banner = ReviewTitle(state, reading), ReviewBanner(state, reading)
        self._notice, self._footer = NoticeLine(state), ReviewKeys(state, reading)
        self._labels: dict[LineView, tuple[Line, Line]] = {}

    def compose(self) -> ComposeResult:
        body = Container(self._files, self.view, id="reading")
        yield from (self._title, self._banner, body, self._notice, self._footer)

    def on_resize(self) -> None:
        was_split, self._reading.width = self._reading.is_split, self.app.size.width
        if self._reading.is_split != was_split:
            self._reading.arrange()
        self.app.post_message(Shifted())

    def show(self) -> None:
        reading, (width, height) = self._reading, self.app.size
        self._banner.fit_within(width, height // 6)
        self._notice.fit_within(width, height // 6)
        self._files.display = reading.has_files
        if reading.has_files:
            self._files.styles.width = self._files.wanted_width(max(width // 4, 20))
            self._files.show()
        self.view.covered = UNDER_COMMENT_BOX * isinstance(self.app.screen, CommentBox)
        for part in (self._title, self.view, self._footer):
            part.show()
        files = len(reading.diff.files)
        name = span("Since your last look" if reading.shows_since else "Whole change", "bold accent")
        size = [DOT, span(count(files, "file"), "muted"), *tally(reading.diff)] if files else []
        share = 100 * reading.cursor // max(1, len(reading.stops) - 1)
        where = [span(f"file {reading.file_index + 1:,} of {files:,} · {share}%", "muted")] if files else []
        self._label(self.view, [name, *size], where)
        self._label(self._files, [span("Files", "bold text")], [])

    def _label(self, part: LineView, above: Line, below: Line) -> None:
        if self._labels.get(part) != (above, below):
            self._labels[part] = above, below
            part.border_title = as_content(self.state, above)
            part.border_subtitle = as_content(self.state, below) if below else None

    async def press(self, key: str) -> None:
        keys = self.state.keys
        if name := keys.review.bound.get(key):
            await self._do(name)
        elif name := keys.bound.get(key):
            await self._do("outside", name)

    async def on_click(self, event: events.Click) -> None:
        """Its hints name actions, where a dialog's name keys."""
        event.stop()
        event.prevent_default()
        if click := event.style.meta.get("click"):
            await self._do(*click)
        elif event.chain == 2 and self.view.region.contains_point(event.screen_offset):
            await self._do("comment")
