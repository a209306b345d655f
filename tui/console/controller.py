"""What changes the state: the supervisor's news and the operator's actions. The screens then show it."""

import gc
import inspect
import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from textual.app import App

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api import looks
from wavedeck.supervisor.service.api.client import Client
from wavedeck.supervisor.service.api.notice_text import notice_of
from wavedeck.supervisor.service.api.views import TicketView
from wavedeck.supervisor.settings import Settings

from ..text import count, notification
from .feed import Fetched, Fetcher, FetchRequest, Lost, StatusArrived, StatusFeed
from .key_hold import KeyHold
from .repositories_feed import RepositoriesArrived
from .screens.main_screen import MainScreen
from .screens.modal import Body, Modal
from .screens.question import Question
from .screens.reader import RefusalBox
from .state.repositories import Repositories
from .state.view_state import Notice, TicketDetails, ViewState, what_it_asks

T = TypeVar("T")
Drafts = dict[tuple[str, str], str]
NOTICE_SECONDS = 8
TIME_TO_NOTICE = 0.7  # A key pressed sooner than this after a change was meant for what was there before.
DOUBLE_TAP = 0.3
VISIT_NOTED_EVERY = 60
LARGE_EPIC = 1_000


class Controller:
    def __init__(self, app: App[None], client: Client, settings: Settings, state: ViewState) -> None:
        self.app, self.client, self.settings, self.state = app, client, settings, state
        self.main = MainScreen(state)
        self.is_in_pane = False
        self.opening = KeyHold()
        self._drafts: dict[str, Drafts] = defaultdict(dict)
        self._feed: StatusFeed | None = None
        self._fetcher = Fetcher(client, app.post_message, state.looks_only)
        self._version = 0
        self._ordered: list[tuple[str, ...]] = []
        self._settles_at = self._visited_at = 0.0
        self.away_since = looks.long_absence(client.project)

    def open_epic(self, epic: str | None) -> None:
        if self._feed:
            self._feed.stop()
        self.state.open(epic)
        self._feed = StatusFeed(self.client, epic, self.app.post_message, self.state.looks_only)
        self._feed.start()
        self.redraw()

    def close(self) -> None:
        if self._feed:
            self._feed.stop()
        self._fetcher.want(None)
        if self._is_visiting:
            looks.note_visit(self.client.project)

    def change_repository(self, client: Client) -> None:
        if self.opening.is_busy:  # Its dialog would give the order in the next repository.
            raise Refusal("This repository has yet to answer the last key.")
        self.close()
        state = self.state
        client.has_operator, client.read_only = not state.read_only, state.read_only
        self.client, self._fetcher = client, Fetcher(client, self.app.post_message, state.looks_only)
        self.away_since = looks.long_absence(client.project)
        state.details, state.screens, state.tab = TicketDetails(), {}, "now"
        state.activity.clear()
        self.open_epic(None)

    @property
    def drafts(self) -> Drafts:
        """Text that was typed in this repository and has not been taken, by its purpose and its ticket."""
        return self._drafts[self.state.root]

    @property
    def _is_in_repository(self) -> bool:
        """The overview of all repositories is in none."""
        return bool(self.state.root or not self.state.repositories)

    @property
    def _is_visiting(self) -> bool:
        """Whoever only watches has not taken over, so the morning's page is still to be read."""
        return self._is_in_repository and not self.state.read_only

    def farewell(self) -> str:
        snapshot = self.state.snapshot
        if not snapshot or snapshot.run_state not in ("moving", "stalled"):
            return ""
        needs = f", and {count(snapshot.waiting, 'ticket')} will wait for you" * bool(snapshot.waiting)
        return f"Agents go on{needs}. `wavedeck` opens the console again; `wavedeck down` stops them."

    # The operator

    def note_key(self) -> None:
        if self._is_visiting and time.time() - self._visited_at > VISIT_NOTED_EVERY:
            self._visited_at = time.time()
            self.away_since = looks.long_absence(self.client.project) or self.away_since
            looks.note_visit(self.client.project)

    async def do(self, name: str) -> None:
        state, action = self.state, self.state.keys.table[name]
        await self.main.settle(painted=action.needs_control)
        state.notice, before = None, (state.root, state.selected)
        try:
            if state.read_only and action.needs_control:
                raise Refusal("This console is read-only.")
            if not self._is_in_repository and name not in ("repositories", "next", "help", "quit"):
                raise Refusal(f"Choose a repository first, with {state.keys.first('repositories')}.")
            if action.about_a_ticket and not state.ticket:
                raise Refusal("No ticket is selected.")
            if inspect.isawaitable(rest := action.run(self)):
                await rest
        except Refusal as refusal:
            state.notice = Notice(str(refusal), "attention", time.time())
            if action.takes_text:
                await self.ask(RefusalBox(state, "Not now", str(refusal)))
        if (state.root, state.selected) != before:
            self._settles_at = 0
        self.redraw()

    async def click(self, name: str, target: str = "") -> None:
        """An action; or a ticket or a tab, which no key names."""
        if not target:
            await self.do(name)
        elif name == "tab":
            self.state.open_tab(target)
            self.redraw()
        elif target in self.state.order:
            self.state.select(target)
            self.say("")
        else:
            self.say(f"{target} is not in this view.", "attention")

    # What actions use

    def later(self, work: Awaitable[None]) -> None:
        """Runs work that waits for the supervisor, and shows any refusal."""

        async def guarded() -> None:
            try:
                await work
            except Refusal as refusal:
                self.record("refusal", str(refusal))
                first, more, _ = str(refusal).partition("\n")
                rest = f" {self.state.keys.first('activity')} shows the rest." * bool(more)
                self.say(f"✗ {first}{rest}", "error")

        self.app.run_worker(guarded())

    def prepare(self, work: Awaitable[None]) -> None:
        """Runs work that ends in a dialog. The next keys are meant for that, and would be orders here."""
        self.later(self.opening.during(work))

    async def ask(self, modal: Modal[T], then: Callable[[T | None], Any] | None = None) -> None:
        await self.app.push_screen(modal, then)

    async def confirm(self, heading: str, body: Body, then: Callable[[], None]) -> None:
        await self.ask(Question(self.state, heading, body, {"y": "yes"}), lambda yes: then() if yes else None)

    def say(self, text: str, style: str = "") -> None:
        self.state.notice = Notice(text, style, time.time()) if text else None
        self.redraw()

    def record(self, kind: str, text: str) -> None:
        self.state.activity.append({"time": time.time(), "ticket": None, "type": kind, "text": text})

    def has_shown_need(self) -> bool:
        """Whether the operator can have read what approving the selected ticket would approve."""
        return self.main.shows_need and not self.opening.is_busy and time.monotonic() > self._settles_at

    def expect_change(self, tickets: list[TicketView]) -> None:
        """An order is on its way. What takes these tickets' place is no surprise, unless to a double tap."""
        self._ordered = list(map(what_it_asks, tickets))
        self._settles_at = time.monotonic() + DOUBLE_TAP

    def signal(self, sequence: str) -> None:
        """Writes to the terminal itself. While it is lent to a pane, Textual's writer is stopped."""
        if self.is_in_pane:
            os.write(2, sequence.encode())
        elif self.app._driver:
            self.app._driver.write(sequence)

    # The supervisor

    def take_status(self, message: StatusArrived) -> None:
        if message.feed is not self._feed:
            return
        state, before = self.state, self.state.ticket
        if state.outage and state.snapshot and message.snapshot.run_state != "down":
            state.notice = Notice("✓ Connected again.", "success", time.time())
        if not state.snapshot and len(message.snapshot.tickets) > LARGE_EPIC:
            gc.freeze()  # Or a key would wait for each full collection to go through every ticket.
        state.outage = ""
        state.take(message.snapshot)
        state.activity += [event for event in message.events if event["type"] != "agent"]
        after = state.ticket
        if after != before or any(event["ticket"] == state.selected for event in message.events):
            self._version += 1
        if before and after and what_it_asks(before) != what_it_asks(after):
            if before["needs"] and what_it_asks(before) not in self._ordered:
                self._settles_at = time.monotonic() + TIME_TO_NOTICE
            self._ordered = []
        self.ring([text for event in message.events if (text := notice_of(self.client.project, event))])
        self.redraw()

    def take_repositories(self, message: RepositoriesArrived) -> None:
        self.state.repositories = Repositories(message.views)
        self.ring([text for root, text in message.notices if root != self.state.root])
        self.redraw()

    def ring(self, notices: list[str]) -> None:
        if notices and self.settings.notify.bell:
            more = f" (and {len(notices) - 1} more)" * (len(notices) > 1)
            self.signal(notification(notices[0] + more))

    def lose(self, message: Lost) -> None:
        if message.feed is self._feed:
            self.state.outage = message.why
            self.redraw()

    def take_details(self, message: Fetched) -> None:
        self.state.details, self.state.screens = message.details, message.screens
        if not self.is_in_pane and self.app.is_running:
            self.main.show_fetched()
            self._fetcher.want(self._request())

    # The screens

    def redraw(self) -> None:
        if self.is_in_pane or not self.app.is_running:
            self._fetcher.want(FetchRequest())
            return
        self.state.now = time.time()
        for screen in self.app.screen_stack:
            if isinstance(screen, MainScreen | Modal) and screen.is_mounted:
                screen.show()
        self._fetcher.want(self._request())

    def _request(self) -> FetchRequest:
        state, ticket = self.state, self.state.ticket
        reachable = not state.outage and not (state.snapshot and state.snapshot.run_state == "down")
        screens = self.main.panes_in_view() if reachable else ()
        if not ticket or not self.main.panel.display:
            return FetchRequest(screens=screens)
        live = (
            reachable and state.tab in ("checks", "diff") and ticket["phase"] in ("running", "fix", "ready")
        )
        return FetchRequest(ticket["id"], self._version, state.wants_diff, screens, live)

    def tick(self) -> None:
        """Only ages under a minute show seconds, so a quiet console is drawn less often."""
        now, notice, snapshot = time.time(), self.state.notice, self.state.snapshot
        if notice and notice.style != "error" and now - notice.time > NOTICE_SECONDS:
            self.say("")
        elif now - self.state.now > 10 or (snapshot and self.state.now - snapshot.newest < 61):
            self.redraw()
