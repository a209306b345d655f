"""Tabs that follow the state. A click asks for a change, as a key does."""

from textual import events
from textual.content import Content
from textual.widgets import Tab, Tabs

from ..draw.spans import Click
from .line_view import Clicked


class ActionTab(Tab):
    def __init__(self, label: str, *click: str) -> None:
        super().__init__(Content(label), id=click[-1])
        self._click: Click = click

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        self.app.post_message(Clicked(self._click))


class ActionTabs(Tabs, can_focus=False):
    def choose(self, name: str) -> None:
        if name != self.active:
            self.active = name
