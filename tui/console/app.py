"""The console: it turns keys and clicks into actions."""

import gc
import sys

from textual import events

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.project.config import Config
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client

from .base_app import BaseApp
from .canvas import Canvas
from .draw.fragments import word_for
from .draw.spans import span
from .epic_picker import choose
from .modals import Chooser, Entry, Modal
from .open_actions import COMMANDS
from .order_actions import give
from .state.actions import ACTIONS
from .state.navigation import move


def open_console(
    project: Project, epic: str | None = None, read_only: bool = False, quiet: bool = False
) -> None:
    client = open_client(project)
    client.has_operator = not read_only
    app = Console(client, Config(project).written, epic, read_only)
    gc.freeze()
    app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
    if not quiet and (farewell := app.farewell()):
        print(farewell, file=sys.stderr)


class Console(BaseApp):
    def on_mount(self) -> None:
        if self.state.epic:
            self.open_epic(self.state.epic)
        else:
            self.later(choose(self, at_start=True))

    async def on_event(self, event: events.Event) -> None:
        """Keys are taken here, one after another, so that each meets the screen that the last one left."""
        if isinstance(event, events.Key) and not event.is_forwarded:
            plain_key = event.is_printable and event.key != "space" and "alt+" not in event.key
            key = event.character if plain_key and event.character else event.key
            if not isinstance(self.screen, Modal):
                if key in self.state.keys.actions:
                    await self.do(self.state.keys.actions[key])
                return
            if self.screen.press(key):
                return
        await super().on_event(event)

    async def on_canvas_clicked(self, event: Canvas.Clicked) -> None:
        await self.do(*event.click)
        if event.double and event.click[0] == "select":
            await self.do("attach")

    async def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        await self._wheel(event, 1)

    async def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        await self._wheel(event, -1)

    async def _wheel(self, event: events.MouseEvent, step: int) -> None:
        if self.state.layout.panel.contains_point(event.screen_offset):
            self.state.scroll_to(self.state.layout.top + 3 * step)
            self.redraw()
        else:
            await self.do("down" if step > 0 else "up")

    async def do(self, name: str, argument: str = "") -> None:
        self.state.notice = None
        try:
            if (why_not := move(self.state, name, argument)) is not None:
                self.settles_at = 0
                if why_not:
                    raise Refusal(why_not)
            elif self.state.read_only and ACTIONS[name].needs_control:
                raise Refusal("This console is read-only.")
            elif ACTIONS[name].verbs:
                await give(self, ACTIONS[name])
            elif name == "palette":
                await self._open_palette()
            else:
                await COMMANDS[name](self)
        except Refusal as refusal:
            self.say(str(refusal), "attention")
        self.redraw()

    async def _open_palette(self) -> None:
        state = self.state
        choices = [
            Entry(name, [span(action.help)], [span(state.keys.all(name), "accent")])
            for name, action in ACTIONS.items()
            if name not in ("palette", "detach") and word_for(state, name, state.targets)
        ]
        await self.ask(
            Chooser(self.theme_styles, "Commands", choices), lambda name: self.do(name) if name else None
        )
