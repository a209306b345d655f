"""Writing a message, an answer or a reason."""

from typing import ClassVar

from textual.widgets import Input, TextArea

from ..draw.fragments import hint
from ..state.view_state import ViewState
from .modal import FieldModal

NEW_LINE_KEYS = ("ctrl+j", "shift+enter", "alt+enter")  # Every terminal can send the first.


class Composer(FieldModal[str]):
    ON_ENTER: ClassVar = "send"

    def __init__(
        self, state: ViewState, heading: str, draft: str, placeholder: str, is_secret: bool = False
    ) -> None:
        keys = [hint("enter", self.ON_ENTER, "enter")]
        field: Input | TextArea
        if is_secret:
            field = Input(placeholder=placeholder, password=True)
        else:
            field = TextArea(placeholder=placeholder, highlight_cursor_line=False)
            keys.append(hint(NEW_LINE_KEYS[0], "new line", NEW_LINE_KEYS[0]))
        super().__init__(state, heading, keys, field)
        self._draft = draft

    def on_mount(self) -> None:
        self.paste(self._draft)

    async def press(self, key: str) -> None:
        if key in NEW_LINE_KEYS:
            self.paste("\n")
        else:
            await super().press(key)

    def submit(self) -> None:
        self.close(self.typed.strip())
