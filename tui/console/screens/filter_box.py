"""Filtering the tickets, as the words are typed."""

from collections.abc import Callable

from textual.widgets import Input

from ..draw.fragments import hint
from ..state.view_state import ViewState
from .modal import FieldModal

EXPLANATION = "Words of an id, title, phase or step; !word leaves out"


class FilterBox(FieldModal[str]):
    def __init__(self, state: ViewState, narrow: Callable[[str], None]) -> None:
        field = Input(state.query, EXPLANATION, select_on_focus=False)
        super().__init__(state, "Filter", [hint("enter", "keep", "enter")], field)
        self._narrow = narrow

    def show(self) -> None:
        self.heading = f"Filter: {len(self.state.order):,} found"
        super().show()

    def edited(self) -> None:
        self._narrow(self.typed)

    def submit(self) -> None:
        self.close(self.typed.strip())
