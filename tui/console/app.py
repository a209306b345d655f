"""The Textual app. It only wires: keys, clicks and the supervisor's news all go to the controller."""

import gc
import os
import sys
from pathlib import Path

from textual import events
from textual.app import App

from wavedeck.supervisor.service.api.client import Client
from wavedeck.supervisor.service.api.views import RepositoryView
from wavedeck.supervisor.service.project.config import Config
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client
from wavedeck.supervisor.settings import Settings, load_settings

from .actions.action_table import GROUPS, REVIEW_GROUPS
from .actions.catching_up import greet, show_what_happened
from .controller import Controller
from .feed import Fetched, Lost, StatusArrived
from .repositories_feed import RepositoriesArrived, RepositoriesFeed
from .screens.main_screen import MainScreen
from .screens.modal import Modal
from .state.keymap import Keymap
from .state.repositories import Repositories
from .state.view_state import ViewState
from .theming import AGENT_COLOURS, ThemeStyles, load_theme
from .widgets.line_view import Clicked, Shifted


def open_console(
    project: Project, epic: str | None = None, read_only: bool = False, is_demo: bool = False
) -> None:
    client = open_client(project)
    client.has_operator, client.read_only = not read_only, read_only
    app = Console(client, Config(project).written, epic, read_only)
    app.ends_on_summary = is_demo
    gc.freeze()
    app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
    if not is_demo and (farewell := app.controller.farewell()):
        print(farewell, file=sys.stderr)


def open_console_on_all(views: list[RepositoryView], read_only: bool) -> None:
    """Until a repository is entered, the client is asked nothing. Only the user's own settings apply."""
    root = Path(views[0]["root"])
    client = open_client(Project(root, root / ".git"))
    app = Console(client, load_settings([client.project.user_folder / "config.toml"]), None, read_only, views)
    feed = RepositoriesFeed(views, app.post_message)
    gc.freeze()
    feed.start()
    app.run()
    feed.stopped.set()
    if app.return_code:
        raise SystemExit(app.return_code)


class Console(App[None], inherit_bindings=False):
    CSS_PATH = "console.tcss"
    ALLOW_SELECT = False
    ENABLE_COMMAND_PALETTE = False
    TITLE = "wavedeck"
    ends_on_summary = False

    def __init__(
        self,
        client: Client,
        settings: Settings,
        epic: str | None = None,
        read_only: bool = False,
        everywhere: list[RepositoryView] | None = None,
    ) -> None:
        colourless = bool(os.environ.get("NO_COLOR"))
        if not colourless:
            os.environ.pop("NO_COLOR", None)  # Textual would obey an empty one.
        # Textual settles here how it removes colour, and with true colours it leaves unreadable greys.
        super().__init__(ansi_color=True if colourless else None)
        self.animation_level = "none"
        name = "terminal" if colourless else settings.console.theme
        theme = load_theme(name, client.project.user_folder)
        look = theme.for_textual(name)
        self.register_theme(look)
        # Assigning either would parse and apply the stylesheet again, before the first frame.
        self.set_reactive(App.theme, look.name)
        self.set_reactive(App.ansi_theme_dark, AGENT_COLOURS)
        self._refresh_truecolor_filter(AGENT_COLOURS)
        self.stylesheet.set_variables(self.get_css_variables())
        keys = Keymap(GROUPS, settings.keys, REVIEW_GROUPS)
        state = ViewState(keys, ThemeStyles(theme), read_only, epic=epic)
        state.repositories = Repositories(everywhere) if everywhere else None
        self.controller = Controller(self, client, settings, state)

    def get_default_screen(self) -> MainScreen:
        return self.controller.main

    def on_mount(self) -> None:
        controller = self.controller
        self.set_interval(1, controller.tick)
        if controller.state.epic:
            controller.open_epic(controller.state.epic)
        controller.note_key()
        controller.later(greet(controller))

    def on_unmount(self) -> None:
        self.controller.close()

    async def on_event(self, event: events.Event) -> None:
        """Input is dealt with here, in order. In the widgets' own queues, one key could overtake another."""
        if isinstance(event, events.Paste) or (isinstance(event, events.Key) and event.key != "ctrl+c"):
            await self.controller.opening.wait()
        modal = self.screen if self.screen_stack and isinstance(self.screen, Modal) else None
        if isinstance(event, events.Paste):
            if modal:
                modal.paste(event.text)
        elif isinstance(event, events.Key):
            self.controller.note_key()
            plain_key = event.is_printable and event.key != "space" and "alt+" not in event.key
            key = event.character if plain_key and event.character else event.key
            if modal:
                await modal.press(key)
            elif name := self.controller.state.keys.bound.get(key):
                await self.controller.do(name)
        else:
            await super().on_event(event)

    async def on_click(self, event: events.Click) -> None:
        if click := event.style.meta.get("click"):
            await self.controller.click(*click)

    async def on_clicked(self, message: Clicked) -> None:
        await self.controller.click(*message.click)

    def on_shifted(self, message: Shifted) -> None:
        self.controller.redraw()

    def on_status_arrived(self, message: StatusArrived) -> None:
        controller = self.controller
        controller.take_status(message)
        has_ended = self.ends_on_summary and any(event["type"] == "finished" for event in message.events)
        if has_ended and self.screen is controller.main:
            controller.prepare(show_what_happened(controller))

    def on_repositories_arrived(self, message: RepositoriesArrived) -> None:
        self.controller.take_repositories(message)

    def on_lost(self, message: Lost) -> None:
        self.controller.lose(message)

    def on_fetched(self, message: Fetched) -> None:
        self.controller.take_details(message)
