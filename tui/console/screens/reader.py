"""A page to read."""

import asyncio
from typing import ClassVar

from ..draw.fragments import hint
from ..draw.spans import Line, span, wrap
from ..feed import off_thread
from ..state.view_state import ViewState
from ..widgets.line_view import Shifted
from .modal import Body, ModalText, TextModal


class Reader(TextModal[None]):
    CLOSING_KEYS: ClassVar[tuple[str, ...]] = ("q", "enter", "?")

    def __init__(self, state: ViewState, heading: str, body: Body) -> None:
        super().__init__(state, heading, [hint("esc", "close", "escape")], body)


class LongText(ModalText):
    """It is wrapped off the interface's thread, once for each width."""

    def __init__(self, state: ViewState, body: Body) -> None:
        super().__init__(state, lambda width: self._lines)
        self._slow_body, self._width, self._lines = body, 0, [[span("…", "muted")]]
        self.is_wrapped = asyncio.Event()

    def adjust(self, width: int, height: int) -> None:
        if width != self._width:
            self._width = width
            self.run_worker(self._wrap(width), exclusive=True)

    async def _wrap(self, width: int) -> None:
        self._lines = await off_thread(self._slow_body, width)
        self.show()
        self.refresh(layout=True)
        self.call_after_refresh(self.is_wrapped.set)
        self.app.post_message(Shifted())


class LongReader(Reader):
    TEXT = LongText
    text: LongText


class RefusalBox(Reader):
    """It stands where a text area was expected, so no letter closes it."""

    CLOSING_KEYS = ("enter",)

    def __init__(self, state: ViewState, heading: str, reason: str) -> None:
        super().__init__(state, heading, self._lines)
        self.reason = reason

    def _lines(self, width: int) -> list[Line]:
        return [*wrap(self.reason, width), [], *wrap("Typing is ignored until enter or esc.", width, "muted")]
