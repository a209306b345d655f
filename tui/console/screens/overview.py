"""All the user's repositories at once."""

from textual import events

from ..draw.fragments import hint
from ..draw.spans import Line, span
from ..state.repositories import Destination
from ..state.view_state import ViewState
from ..widgets.repository_list import RepositoryList
from .modal import Modal

MOVES = {"down": 1, "up": -1, "page_down": 10, "page_up": -10, "first": -(10**9), "last": 10**9}


class Overview(Modal[Destination]):
    """Ends with the place to go to."""

    def __init__(self, state: ViewState) -> None:
        self._list = RepositoryList(state, Destination(state.root, state.selected))
        first = state.keys.first
        keys = [hint(first("next"), "next need", "next"), hint("enter", "open", "enter"), hint("↑↓", "move")]
        keys += [hint("esc", "back", "escape") if state.root else [], hint(first("quit"), "quit", "quit")]
        super().__init__(state, "≋ wavedeck · All repositories", keys, self._list)

    @property
    def _places(self) -> list[Destination]:
        return self.state.repositories.places if self.state.repositories else []

    def show(self) -> None:
        if self._places and self._list.place not in self._places:
            self._list.place = self._places[0]
        self._list.show()
        super().show()

    def aside(self) -> Line:
        return [span(f"↓ {self._list.below:,} more", "muted")] if self._list.below else []

    async def press(self, key: str) -> None:
        name, places, place = self.state.keys.bound.get(key, key), self._places, self._list.place
        if name == "quit":
            self.app.exit()
        elif key == "escape" or name == "repositories":
            if self.state.root:
                self.close(None)
        elif place not in places:
            return
        elif key == "enter":
            self.close(place)
        elif name == "next" and places[0].ticket:
            self.close(place if place.ticket else places[0])
        elif step := MOVES.get(name):
            self._list.place = places[max(0, min(places.index(place) + step, len(places) - 1))]
            self.show()

    def on_click(self, event: events.Click) -> None:  # type: ignore[override]
        if (click := event.style.meta.get("click")) and click[0] == "go":
            self.close(Destination(*click[1:]))
