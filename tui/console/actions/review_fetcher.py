"""Keeps a review in touch with its ticket: its change, its comments, and whether it is stale."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.diffs import read_diff
from wavedeck.supervisor.service.api.looks import note_look
from wavedeck.supervisor.service.api.views import ChangeView, TicketView

from ..controller import Controller
from ..feed import off_thread
from ..key_hold import KeyHold
from ..screens.main_screen import LONGEST_PAINT
from ..screens.review_screen import ReviewScreen
from ..state.diff_rows import DiffRows
from ..state.review_state import ReviewState, every_row

NEWS_EVERY, WHILE_AT_WORK = 0.1, 3.0  # Seconds between looks at the status, and at an agent's unsaved work.


class ReviewFetcher:
    def __init__(self, console: Controller, reading: ReviewState, screen: ReviewScreen) -> None:
        self.console, self.reading, self.screen = console, reading, screen
        self.state, self.client, self.name = console.state, console.client, reading.ticket["id"]
        self.hold, self._fetching = KeyHold(), asyncio.Lock()
        self._compared: ChangeView | None = None
        self._news: object = None
        self._read_at = time.monotonic()

    def start(self) -> None:
        self.reload()
        self.screen.set_interval(NEWS_EVERY, self._follow_news)

    def work(self, work: Awaitable[None]) -> None:
        async def then_redraw() -> None:
            await work
            self.console.redraw()

        self.console.later(self.hold.during(then_redraw()))

    def reload(self) -> None:
        async def replace_diff() -> None:
            await self.catch_up(replacing=True)
            self.console.redraw()
            with suppress(TimeoutError):  # Keys typed ahead need its layout, and an order its paint.
                await asyncio.wait_for(self.screen.wait_for_refresh(), LONGEST_PAINT)

        self.work(replace_diff())

    def _follow_news(self) -> None:
        """News of the ticket brings its comments up to date, but never moves the diff."""
        if self._fetching.locked() or self.hold.is_busy or self.state.outage:
            return
        is_live = self._ticket["phase"] in ("running", "fix") and not self.reading.is_stale
        is_due = (is_live or self.reading.trouble) and time.monotonic() - self._read_at > WHILE_AT_WORK

        async def look_again() -> None:
            await self.catch_up(replacing=not self.reading.review)
            self._read_at = time.monotonic()
            self.console.redraw()

        if is_due or self._news != self._latest():
            self.console.later(look_again())

    @property
    def _ticket(self) -> TicketView:
        tickets = self.state.snapshot.tickets if self.state.snapshot else {}
        return tickets.get(self.name, self.reading.ticket)

    def _latest(self) -> object:
        events = (event for event in reversed(self.state.activity) if event["ticket"] == self.name)
        return self._ticket, next(events, None)

    def _read(self, change: ChangeView | None) -> DiffRows:
        return every_row(read_diff(self.client.project, change))

    async def catch_up(self, replacing: bool = False) -> None:
        async with self._fetching:
            # The ticket is taken first, so that its token is never newer than the change.
            reading, ticket, self._news = self.reading, self._ticket, self._latest()
            try:
                review = await off_thread(partial(self.client.review, self.name, to_ship=True))
                if replacing:
                    whole, since = [
                        await off_thread(self._read, it) for it in (review["change"], review["since"])
                    ]
                elif review["change"] != self._compared:
                    now = await off_thread(read_diff, self.client.project, review["change"])
                    shown = reading.whole.diff
                    reading.is_stale = now.patch != shown.patch or (now.is_cut and now.new != shown.new)
                    if not reading.is_stale:  # Such as a rebase: the same lines, in another commit.
                        reading.whole.diff = now
            except Refusal as error:
                reading.trouble = str(error)
                return
            before, reading.trouble, self._compared = reading.review, "", review["change"]
            if replacing:
                is_new_round = bool(review["since"] and review["since"]["rejected"] and since.files)
                reading.review, reading.whole, reading.since, reading.is_stale = review, whole, since, False
                reading.turn_to(reading.shows_since and bool(review["since"]) if before else is_new_round)
                if not self.state.read_only and self.screen.is_attached:
                    note_look(self.client.project, review["ticket"], review["change"])
            elif before and (before["comments"], before["sent"]) != (review["comments"], review["sent"]):
                before["comments"], before["sent"] = review["comments"], review["sent"]
                reading.arrange()
            reading.has_later_work = review["has_later_work"]
            if not reading.is_stale:
                reading.ticket = ticket
