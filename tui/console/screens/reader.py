"""A page to read."""

from typing import ClassVar

from ..draw.fragments import hint
from ..state.view_state import ViewState
from .modal import Body, TextModal


class Reader(TextModal[None]):
    CLOSING_KEYS: ClassVar[tuple[str, ...]] = ("q", "enter", "?")

    def __init__(self, state: ViewState, heading: str, body: Body) -> None:
        super().__init__(state, heading, [hint("esc", "close", "escape")], body)


class Obstacle(Reader):
    """It stands where a text area was expected, so no letter closes it."""

    CLOSING_KEYS = ("enter",)
