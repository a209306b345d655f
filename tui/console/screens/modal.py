"""The bases of the screens that open over the main one. The app hands them each key, in order."""

from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, TextArea

from ...text import plain
from ..draw.fragments import BoxEdge, hint
from ..draw.rows import Rows
from ..draw.spans import Line, gap, join, span
from ..state.view_state import ViewState
from ..widgets.line_view import LineView, as_content

T = TypeVar("T")
Body = Callable[[int], list[Line]]  # Given a width.
SCROLL_KEYS = {"down": 1, "up": -1, "pagedown": 10, "pageup": -10}


class Modal(ModalScreen[T | None], Generic[T], inherit_bindings=False):
    """A box with a title above and its keys below. `show` is called whenever the state changes."""

    AUTO_FOCUS = "#field"
    BORDER: ClassVar = "accent"

    def __init__(self, state: ViewState, heading: str, keys: list[Line], *parts: Widget) -> None:
        super().__init__()
        self.state, self.heading, self._keys = state, heading, join(keys, gap(2))
        self.box = Vertical(*parts, id="box")
        self._edges: object = None

    def compose(self) -> ComposeResult:
        yield self.box

    def on_mount(self) -> None:
        self.show()

    def show(self) -> None:
        bottom = BoxEdge(self._keys, self.aside()).for_border(self.box.outer_size.width, "━", self.BORDER)
        if (edges := (self.heading, bottom)) != self._edges:
            self._edges = edges
            self.box.border_title = as_content(self.state, [span(self.heading)])
            self.box.border_subtitle = as_content(self.state, bottom)

    def aside(self) -> Line:
        return []

    async def press(self, key: str) -> None:
        if key in ("escape", "ctrl+c"):
            self.close(None)

    def paste(self, text: str) -> None:
        """With no field to take it, a paste does nothing: its letters are no keys."""

    def close(self, result: T | None) -> None:
        if self.is_active:
            self.dismiss(result)

    async def on_click(self, event: events.Click) -> None:
        event.stop()
        if click := event.style.meta.get("click"):
            await self.press(click[0])


class ModalText(LineView):
    def __init__(self, state: ViewState, body: Body) -> None:
        super().__init__(state)
        self._body = body

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._body(width))

    def make_rows(self, width: int, height: int) -> Rows:
        return Rows.of(self._body(width))


class TextModal(Modal[T]):
    """Its body is a text that scrolls."""

    CLOSING_KEYS: ClassVar[tuple[str, ...]] = ("q", "enter")
    TEXT: ClassVar[type[ModalText]] = ModalText

    def __init__(self, state: ViewState, heading: str, keys: list[Line], body: Body) -> None:
        self.text = self.TEXT(state, body)
        super().__init__(state, heading, keys, self.text)

    def show(self) -> None:
        before = self.text.rows.height
        self.text.show()
        if self.text.rows.height != before:
            self.text.refresh(layout=True)
        super().show()

    def aside(self) -> Line:
        return (
            [span(f"↓ {self.text.below:,} more", "bold attention", ("pagedown",))] if self.text.below else []
        )

    async def press(self, key: str) -> None:
        ends = dict.fromkeys(("G", "end"), self.text.below) | dict.fromkeys(("g", "home"), -self.text.top)
        if step := (SCROLL_KEYS | ends | {"j": 1, "k": -1, "space": self.text.room - 1}).get(key):
            self.text.scroll_by(step)
            self.show()
        else:
            await super().press("escape" if key in self.CLOSING_KEYS else key)


class FieldModal(Modal[T]):
    """It has a field to type into, which is edited at once and not through its own queue of events."""

    def __init__(
        self, state: ViewState, heading: str, keys: list[Line], field: Input | TextArea, *parts: Widget
    ) -> None:
        super().__init__(state, heading, [*keys, hint("esc", "cancel", "escape")], field, *parts)
        self.field, field.id, field.cursor_blink = field, "field", False

    def on_mount(self) -> None:
        self.set_focus(self.field)

    @property
    def typed(self) -> str:
        return self.field.text if isinstance(self.field, TextArea) else self.field.value

    async def press(self, key: str) -> None:
        if key == "enter":
            self.submit()
        elif key in ("escape", "ctrl+c"):
            self.close(None)
        elif key == "space" or len(key) == 1:
            self.paste(" " if key == "space" else key)
        elif (bound := self.active_bindings.get(key)) and bound.node is self.field:
            await self.app.run_action(bound.binding.action, self.field)
            self.edited()

    def paste(self, text: str) -> None:
        text = plain(text.replace("\r\n", "\n").replace("\r", "\n"))
        if isinstance(self.field, TextArea):
            self.field.replace(text, *self.field.selection, maintain_selection_offset=False)
        else:
            self.field.replace(" ".join(text.splitlines()), *self.field.selection)
        self.edited()

    def edited(self) -> None:
        """The text may have changed."""

    def submit(self) -> None:
        raise NotImplementedError
