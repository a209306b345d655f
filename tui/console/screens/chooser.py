"""A list to search and choose from."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.widgets import Input, OptionList

from ..draw.fragments import hint
from ..draw.spans import Line, gap, span, spread
from ..state.view_state import ViewState
from ..widgets.line_view import as_content
from .modal import SCROLL_KEYS, FieldModal

MOST_ROWS, WIDEST_ROW = 14, 80


class Entry(NamedTuple):
    value: str
    left: Line
    right: Line

    @property
    def words(self) -> str:
        return f"{self.value} {''.join(part.text for part in self.left)}".casefold()


class Chooser(FieldModal[str]):
    def __init__(self, state: ViewState, heading: str, choices: Sequence[Entry]) -> None:
        self._choices = self._found = list(choices)
        self._list = OptionList()
        self._list.can_focus, self._list.styles.height = False, min(len(choices), MOST_ROWS) + 1
        keys = [hint("↑↓", "move"), hint("enter", "choose", "enter")]
        super().__init__(state, heading, keys, Input(placeholder="Type to search"), self._list)

    def on_mount(self) -> None:
        self.edited()

    def aside(self) -> Line:
        return [] if self._found else [span("Nothing matches.", "muted")]

    async def press(self, key: str) -> None:
        if key in SCROLL_KEYS:
            self._list.highlighted = (self._list.highlighted or 0) + SCROLL_KEYS[key]
        else:
            await super().press(key)

    def edited(self) -> None:
        query, width = self.typed.casefold(), min(WIDEST_ROW, self.app.size.width - 4)
        found = (entry for entry in self._choices if all(word in entry.words for word in query.split()))
        self._found = sorted(found, key=lambda entry: not entry.words.startswith(query))
        rows = (spread([gap(1), *entry.left], [gap(1), *entry.right, gap(1)], width) for entry in self._found)
        self._list.set_options([as_content(self.state, row) for row in rows])
        self._list.highlighted = 0
        self.show()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.submit()

    def submit(self) -> None:
        if self._found:
            self.close(self._found[self._list.highlighted or 0].value)
