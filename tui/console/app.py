"""The console: it joins the keys, the supervisor's news and the drawing."""

import gc
import os
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from textual import events
from textual.app import App, ComposeResult

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.client import Client
from wavedeck.supervisor.service.api.views import TicketView
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client
from wavedeck.supervisor.settings import Settings, load_settings

from ..text import count, notification
from .actions import ACTIONS, Keymap
from .canvas import Canvas
from .draw.frame import frame
from .epic_picker import choose
from .feed import Fetched, Fetcher, Lost, StatusArrived, StatusFeed, Wish
from .modals import Modal
from .navigation import move
from .open_actions import COMMANDS
from .order_actions import give
from .spans import Line
from .theming import AGENT_COLOURS, Inks, load_theme
from .view_state import Notice, ViewState

T = TypeVar("T")
NOTICE_SECONDS = 8
TIME_TO_NOTICE = 0.7  # A key pressed sooner than this after a change was meant for what was there before.
DOUBLE_TAP = 0.3


def open_console(
    project: Project, epic: str | None = None, read_only: bool = False, quiet: bool = False
) -> None:
    app = Console(open_client(project), load_settings(project.settings_files), epic, read_only)
    gc.freeze()
    app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
    if not quiet and (farewell := app.farewell()):
        print(farewell, file=sys.stderr)


class Console(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    TITLE = "wavedeck"

    def __init__(
        self, client: Client, settings: Settings, epic: str | None = None, read_only: bool = False
    ) -> None:
        colourless = bool(os.environ.get("NO_COLOR"))
        if not colourless:
            os.environ.pop("NO_COLOR", None)  # Textual would obey an empty one.
        # Textual settles here how it removes colour, and with true colours it leaves unreadable greys.
        super().__init__(ansi_color=True if colourless else None)
        self.client, self.settings = client, settings
        self.deck = ViewState(Keymap(settings.keys), read_only, epic=epic)
        self.away = False  # Attached to a pane.
        self.drafts: dict[tuple[str, str], str] = {}  # Text that was refused, kept for another try.
        self.ansi_theme_dark = self.ansi_theme_light = AGENT_COLOURS
        self.inks = self._load_theme("terminal" if colourless else settings.console.theme)
        self.canvas = Canvas(self._draw, self.inks)
        self._watcher: StatusFeed | None = None
        self._fetcher: Fetcher | None = None
        self._version = 0
        self._ordered: list[tuple[str, ...]] = []
        self._settles_at = 0.0

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self._fetcher = Fetcher(self.client, self.post_message)
        self.set_interval(1, self._tick)
        if self.deck.epic:
            self.open_epic(self.deck.epic)
        else:
            self.later(choose(self, at_start=True))

    def on_unmount(self) -> None:
        if self._watcher:
            self._watcher.stop()
        if self._fetcher:
            self._fetcher.want(None)

    def open_epic(self, epic: str | None) -> None:
        if self._watcher:
            self._watcher.stop()
        self.deck.open(epic)
        self._watcher = StatusFeed(self.client, epic, self.post_message)
        self._watcher.start()
        self.redraw()

    def farewell(self) -> str:
        snapshot = self.deck.snapshot
        run = snapshot and snapshot.status["run"]
        if not snapshot or not run or run["state"] not in ("moving", "stalled"):
            return ""
        needs = f", and {count(snapshot.counts['needs'], 'ticket')} will wait for you" * bool(
            snapshot.counts["needs"]
        )
        return f"Agents go on{needs}. `wavedeck` opens the console again; `wavedeck down` stops them."

    # Keys and the mouse

    async def on_event(self, event: events.Event) -> None:
        """Keys are taken here, one after another, so that each meets the screen that the last one left."""
        if isinstance(event, events.Key) and not event.is_forwarded:
            plain_key = event.is_printable and event.key != "space" and "alt+" not in event.key
            key = event.character if plain_key and event.character else event.key
            if not isinstance(self.screen, Modal):
                if key in self.deck.keys.actions:
                    await self.do(self.deck.keys.actions[key])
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
        if self.deck.layout.panel.contains_point(event.screen_offset):
            self.deck.scroll_to(self.deck.layout.top + 3 * step)
            self.redraw()
        else:
            await self.do("down" if step > 0 else "up")

    async def do(self, name: str, argument: str = "") -> None:
        self.deck.notice = None
        try:
            if (why_not := move(self.deck, name, argument)) is not None:
                self._settles_at = 0
                if why_not:
                    raise Refusal(why_not)
            elif self.deck.read_only and ACTIONS[name].needs_control:
                raise Refusal("This console is read-only.")
            elif ACTIONS[name].verbs:
                await give(self, ACTIONS[name])
            else:
                await COMMANDS[name](self)
        except Refusal as refusal:
            self.say(str(refusal), "attention")
        self.redraw()

    # What actions use

    def later(self, work: Awaitable[None]) -> None:
        """Runs work that waits for the supervisor, and shows any refusal."""

        async def guarded() -> None:
            try:
                await work
            except Refusal as refusal:
                self.record("refusal", str(refusal))
                self.say(f"✗ {refusal}", "error")

        self.run_worker(guarded())

    async def ask(self, dialog: Modal[T], then: Callable[[T | None], Any] | None = None) -> None:
        await self.push_screen(dialog, then)

    def say(self, text: str, ink: str) -> None:
        self.deck.notice = Notice(text, ink, time.time()) if text else None
        self.redraw()

    def record(self, kind: str, text: str) -> None:
        self.deck.activity.append({"time": time.time(), "ticket": None, "type": kind, "text": text})

    def has_shown_need(self) -> bool:
        """Whether the operator can have read what approving the selected ticket would approve."""
        return self.deck.layout.shows_need and time.monotonic() > self._settles_at

    def expect_change(self, tickets: list[TicketView]) -> None:
        """An order is on its way. What takes these tickets' place is no surprise, unless to a double tap."""
        self._ordered = list(map(_asks, tickets))
        self._settles_at = time.monotonic() + DOUBLE_TAP

    def wear(self, theme: str) -> None:
        self.inks = self._load_theme(theme)
        self.canvas.use_inks(self.inks)

    def _load_theme(self, name: str) -> Inks:
        theme = load_theme(name, self.client.project.user_folder)
        self.register_theme(theme.for_textual(f"wavedeck-{name}"))
        self.theme = f"wavedeck-{name}"
        return Inks(theme)

    # News from the supervisor

    def on_status_arrived(self, news: StatusArrived) -> None:
        if news.watcher is not self._watcher:
            return
        deck, before = self.deck, self.deck.ticket
        if deck.outage and deck.snapshot:
            deck.notice = Notice("✓ Connected again.", "success", time.time())
        deck.outage = ""
        deck.take(news.snapshot)
        deck.activity += [event for event in news.events if event["type"] != "agent"]
        after = deck.ticket
        if after != before or any(event["ticket"] == deck.selected for event in news.events):
            self._version += 1
        if before and after and _asks(before) != _asks(after):
            if before["needs"] and _asks(before) not in self._ordered:
                self._settles_at = time.monotonic() + TIME_TO_NOTICE
            self._ordered = []
            deck.scroll = None if deck.tab == "now" else deck.scroll
        needs = [f"{event['ticket']}: {event['text']}" for event in news.events if event["type"] == "need"]
        if needs and self.settings.notify.bell:
            self.signal(notification(needs[0] if len(needs) == 1 else f"{len(needs)} tickets need you"))
        self.redraw()

    def on_lost(self, news: Lost) -> None:
        if news.watcher is self._watcher:
            self.deck.outage = news.why
            self.redraw()

    def on_fetched(self, news: Fetched) -> None:
        self.deck.papers, self.deck.screens = news.papers, news.screens
        self.redraw()

    def signal(self, sequence: str) -> None:
        """Writes to the terminal itself. While it is lent to a pane, Textual's writer is stopped."""
        if self.away:
            os.write(2, sequence.encode())
        elif self._driver:
            self._driver.write(sequence)

    # Drawing

    def redraw(self) -> None:
        if self.away:
            self._fetch(Wish())
        else:
            self.canvas.redraw()

    def _draw(self, width: int, height: int) -> list[Line]:
        deck = self.deck
        deck.now = time.time()
        lines = frame(deck, width, height)
        ticket, layout = deck.ticket, deck.layout
        run = deck.snapshot and deck.snapshot.status["run"]
        reachable = not deck.outage and not (run and run["state"] == "down")
        wish = Wish(screens=tuple(dict.fromkeys(layout.screens)) if reachable else ())
        if ticket and layout.panel:
            live = (
                deck.tab in ("checks", "diff")
                and ticket["phase"] in ("running", "fix", "ready")
                and reachable
            )
            wish = wish._replace(
                ticket=ticket["id"], version=self._version, diff=layout.wants_diff, live=live
            )
        self._fetch(wish)
        return lines

    def _fetch(self, wish: Wish) -> None:
        if self._fetcher:
            self._fetcher.want(wish)

    def _tick(self) -> None:
        """Only ages under a minute show seconds, so a quiet console is drawn less often."""
        now, notice, snapshot = time.time(), self.deck.notice, self.deck.snapshot
        if notice and notice.ink != "error" and now - notice.time > NOTICE_SECONDS:
            self.say("", "")
        elif now - self.deck.now > 10 or (snapshot and self.deck.now - snapshot.newest < 61):
            self.redraw()


def _asks(ticket: TicketView) -> tuple[str, ...]:
    need = ticket["needs"]
    return (ticket["id"], need["kind"], need["detail"]) if need else (ticket["id"],)
