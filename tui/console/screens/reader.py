"""A page to read."""

from typing import ClassVar

from ..draw.fragments import hint
from ..draw.spans import Line, wrap
from ..state.view_state import ViewState
from .modal import Body, TextModal


class Reader(TextModal[None]):
    CLOSING_KEYS: ClassVar[tuple[str, ...]] = ("q", "enter", "?")

    def __init__(self, state: ViewState, heading: str, body: Body) -> None:
        super().__init__(state, heading, [hint("esc", "close", "escape")], body)


class RefusalBox(Reader):
    """It stands where a text area was expected, so no letter closes it."""

    CLOSING_KEYS = ("enter",)

    def __init__(self, state: ViewState, heading: str, reason: str) -> None:
        super().__init__(state, heading, self._lines)
        self.reason = reason

    def _lines(self, width: int) -> list[Line]:
        return [*wrap(self.reason, width), [], *wrap("Typing is ignored until enter or esc.", width, "muted")]
