"""The console without its keys: the state, the supervisor's updates, the drawing, and what actions use."""

import os
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from textual.app import App, ComposeResult

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.client import Client
from wavedeck.supervisor.service.api.views import TicketView
from wavedeck.supervisor.settings import Settings

from ..text import count, notification
from .canvas import Canvas
from .draw.frame import frame
from .draw.spans import Line
from .feed import Fetched, Fetcher, FetchRequest, Lost, StatusArrived, StatusFeed
from .modals import Modal
from .state.actions import Keymap
from .state.view_state import Notice, ViewState
from .theming import AGENT_COLOURS, ThemeStyles, load_theme

T = TypeVar("T")
NOTICE_SECONDS = 8
TIME_TO_NOTICE = 0.7  # A key pressed sooner than this after a change was meant for what was there before.
DOUBLE_TAP = 0.3


class BaseApp(App[None], inherit_bindings=False):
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
        self.state = ViewState(Keymap(settings.keys), read_only, epic=epic)
        self.is_in_pane = False
        self.drafts: dict[tuple[str, str], str] = {}  # Text that was refused, kept for another try.
        self.ansi_theme_dark = self.ansi_theme_light = AGENT_COLOURS
        self.theme_styles = self._load_theme("terminal" if colourless else settings.console.theme)
        self.canvas = Canvas(self._draw, self.theme_styles)
        self._feed: StatusFeed | None = None
        self._fetcher: Fetcher | None = None
        self._version = 0
        self._ordered: list[tuple[str, ...]] = []
        self.settles_at = 0.0

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self._fetcher = Fetcher(self.client, self.post_message)
        self.set_interval(1, self._tick)

    def on_unmount(self) -> None:
        if self._feed:
            self._feed.stop()
        if self._fetcher:
            self._fetcher.want(None)

    def open_epic(self, epic: str | None) -> None:
        if self._feed:
            self._feed.stop()
        self.state.open(epic)
        self._feed = StatusFeed(self.client, epic, self.post_message)
        self._feed.start()
        self.redraw()

    def farewell(self) -> str:
        snapshot = self.state.snapshot
        run = snapshot and snapshot.status["run"]
        if not snapshot or not run or run["state"] not in ("moving", "stalled"):
            return ""
        needs = f", and {count(snapshot.counts['needs'], 'ticket')} will wait for you" * bool(
            snapshot.counts["needs"]
        )
        return f"Agents go on{needs}. `wavedeck` opens the console again; `wavedeck down` stops them."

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

    def say(self, text: str, style: str) -> None:
        self.state.notice = Notice(text, style, time.time()) if text else None
        self.redraw()

    def record(self, kind: str, text: str) -> None:
        self.state.activity.append({"time": time.time(), "ticket": None, "type": kind, "text": text})

    def has_shown_need(self) -> bool:
        """Whether the operator can have read what approving the selected ticket would approve."""
        return self.state.layout.shows_need and time.monotonic() > self.settles_at

    def expect_change(self, tickets: list[TicketView]) -> None:
        """An order is on its way. What takes these tickets' place is no surprise, unless to a double tap."""
        self._ordered = list(map(_asks, tickets))
        self.settles_at = time.monotonic() + DOUBLE_TAP

    def apply_theme(self, theme: str) -> None:
        self.theme_styles = self._load_theme(theme)
        self.canvas.use_theme(self.theme_styles)

    def _load_theme(self, name: str) -> ThemeStyles:
        theme = load_theme(name, self.client.project.user_folder)
        self.register_theme(theme.for_textual(f"wavedeck-{name}"))
        self.theme = f"wavedeck-{name}"
        return ThemeStyles(theme)

    # Updates from the supervisor

    def on_status_arrived(self, message: StatusArrived) -> None:
        if message.feed is not self._feed:
            return
        state, before = self.state, self.state.ticket
        if state.outage and state.snapshot:
            state.notice = Notice("✓ Connected again.", "success", time.time())
        state.outage = ""
        state.take(message.snapshot)
        state.activity += [event for event in message.events if event["type"] != "agent"]
        after = state.ticket
        if after != before or any(event["ticket"] == state.selected for event in message.events):
            self._version += 1
        if before and after and _asks(before) != _asks(after):
            if before["needs"] and _asks(before) not in self._ordered:
                self.settles_at = time.monotonic() + TIME_TO_NOTICE
            self._ordered = []
            state.scroll = None if state.tab == "now" else state.scroll
        needs = [f"{event['ticket']}: {event['text']}" for event in message.events if event["type"] == "need"]
        if needs and self.settings.notify.bell:
            self.signal(notification(needs[0] if len(needs) == 1 else f"{len(needs)} tickets need you"))
        self.redraw()

    def on_lost(self, message: Lost) -> None:
        if message.feed is self._feed:
            self.state.outage = message.why
            self.redraw()

    def on_fetched(self, message: Fetched) -> None:
        self.state.details, self.state.screens = message.details, message.screens
        self.redraw()

    def signal(self, sequence: str) -> None:
        """Writes to the terminal itself. While it is lent to a pane, Textual's writer is stopped."""
        if self.is_in_pane:
            os.write(2, sequence.encode())
        elif self._driver:
            self._driver.write(sequence)

    # Drawing

    def redraw(self) -> None:
        if self.is_in_pane:
            self._fetch(FetchRequest())
        else:
            self.canvas.redraw()

    def _draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        state.now = time.time()
        lines = frame(state, width, height)
        ticket, layout = state.ticket, state.layout
        run = state.snapshot and state.snapshot.status["run"]
        reachable = not state.outage and not (run and run["state"] == "down")
        request = FetchRequest(screens=tuple(dict.fromkeys(layout.screens)) if reachable else ())
        if ticket and layout.panel:
            live = (
                state.tab in ("checks", "diff")
                and ticket["phase"] in ("running", "fix", "ready")
                and reachable
            )
            request = request._replace(
                ticket=ticket["id"], version=self._version, diff=layout.wants_diff, live=live
            )
        self._fetch(request)
        return lines

    def _fetch(self, request: FetchRequest) -> None:
        if self._fetcher:
            self._fetcher.want(request)

    def _tick(self) -> None:
        """Only ages under a minute show seconds, so a quiet console is drawn less often."""
        now, notice, snapshot = time.time(), self.state.notice, self.state.snapshot
        if notice and notice.style != "error" and now - notice.time > NOTICE_SECONDS:
            self.say("", "")
        elif now - self.state.now > 10 or (snapshot and self.state.now - snapshot.newest < 61):
            self.redraw()


def _asks(ticket: TicketView) -> tuple[str, ...]:
    need = ticket["needs"]
    return (ticket["id"], need["kind"], need["detail"]) if need else (ticket["id"],)
