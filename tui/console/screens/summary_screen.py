"""The summary, from which one key leads to the first decision."""

from wavedeck.supervisor.service.api.views import SummaryView

from ...summary_page import page_title
from ..draw.fragments import hint
from ..state.view_state import ViewState
from .modal import Body, TextModal


class SummaryScreen(TextModal[str]):
    """Ends with the ticket to go to."""

    def __init__(self, state: ViewState, view: SummaryView, body: Body) -> None:
        self._first = next((it["ticket"] for it in view["decisions"] if it["ticket"]), None)
        onward = hint(state.keys.first("next"), f"decide {self._first}", "next") if self._first else []
        super().__init__(state, page_title(view), [onward, hint("esc", "close", "escape")], body)

    async def press(self, key: str) -> None:
        if self._first and "next" in (key, self.state.keys.bound.get(key)):
            self.close(self._first)
        else:
            await super().press(key)
