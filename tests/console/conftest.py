import asyncio
import gc
from contextlib import asynccontextmanager

import pytest
from textual import events
from textual._context import visible_screen_stack
from textual.css.stylesheet import Stylesheet

from tests.console.scripted import DIFF, ScriptedClient
from tests.support.waiting import eventually
from wavedeck.supervisor.service.api import reconnect, tmux_client
from wavedeck.supervisor.service.api.diffs import Diff
from wavedeck.supervisor.settings import Settings
from wavedeck.tui.console import feed
from wavedeck.tui.console.app import Console
from wavedeck.tui.console.screens.modal import Modal
from wavedeck.tui.console.widgets.line_view import LineView


def text_of(lines):
    return "\n".join("".join(part.text for part in line) for line in lines)


class Operator:
    """Someone at the console, who presses keys and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.controller = self.app.controller
        self.state, self.client = self.controller.state, self.controller.client

    @property
    def dialog(self):
        return self.app.screen if isinstance(self.app.screen, Modal) else None

    def screen(self):
        """What Textual would paint."""
        visible_screen_stack.set(self.app._background_screens)
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def draws_without_a_change(self):
        """Draws each view twice, once at another size, and returns the names of their classes."""
        views = [view for view in self.app.screen.query(LineView) if view.container_size.area]
        for view in views:
            view.render_lines(view.outer_size.region)
            before = {name: [*it] if isinstance(it, list) else it for name, it in vars(view).items()}
            for width, height in (view.container_size, (61, 7)):
                view.make_rows(width, height).window(view.wanted_top(), height)
                view.render_lines(view.outer_size.region)
            assert vars(view) == before, view
        return {type(view).__name__ for view in views}

    async def press(self, *keys):
        """All at once, as when typed ahead. Returns when the last has been dealt with."""
        for key in keys:
            self.app.post_message(events.Key(key, " " if key == "space" else None))
        done = asyncio.Event()
        if self.app.post_message(events.Callback(done.set)):
            while self.app.is_running and not done.is_set():
                await asyncio.sleep(0.002)

    async def resizes(self, width, height):
        await self.pilot.resize_terminal(width, height)

    async def sees(self, *texts, without=None):
        def showing():
            screen = self.screen()
            return all(text in screen for text in texts) and not (without and without in screen)

        await eventually(showing, 30, lambda: f"{texts} without {without!r} in:\n{self.screen()}")

    async def selects(self, name):
        await self.controller.click("select", name)
        assert self.state.selected == name

    async def has_ordered(self, *orders):
        await eventually(lambda: self.client.orders == list(orders), 30, lambda: self.client.orders)

    async def clicks(self, text, times=1):
        await self.sees(text)
        y, line = next((y, line) for y, line in enumerate(self.screen().split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text), y), times=times)


@pytest.fixture(scope="session")
def parsed_css():
    """Every console of these tests has the same stylesheets, and parsing them is a fifth of each test."""
    return {}


@pytest.fixture
def client(tmp_path):
    return ScriptedClient(tmp_path)


@pytest.fixture
def console(client, monkeypatch, parsed_css):
    def parse_once(sheet, css, *more, parse=Stylesheet._parse_rules, **named):
        key = css, *more, *named.values(), *sheet._variables.values()
        if key not in parsed_css:
            parsed_css[key] = parse(sheet, css, *more, **named)
        return parsed_css[key]

    monkeypatch.setattr(Stylesheet, "_parse_rules", parse_once)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(reconnect, "FIRST_RETRY", 0.02)
    monkeypatch.setattr(feed, "read_diff", lambda project, change: Diff(**change, patch=DIFF.encode()))
    monkeypatch.setattr(tmux_client, "attach_argv", ScriptedClient.attach_argv)
    monkeypatch.setattr(feed, "BETWEEN_UPDATES", 0)

    gc.freeze()  # As the program does.

    @asynccontextmanager
    async def opened(epic="E-1", read_only=False, size=(120, 32), showing="Open the shop", **settings):
        async with Console(client, Settings.validate(settings), epic, read_only).run_test(size=size) as pilot:
            operator = Operator(pilot)
            if epic:
                await operator.sees(showing)
            yield operator

    yield opened
    gc.unfreeze()
