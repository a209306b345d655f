"""The threads that talk to the supervisor, so that the interface never waits for it."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from textual.message import Message

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.client import Client, Disconnected
from wavedeck.supervisor.service.api.diffs import read_diff
from wavedeck.supervisor.service.api.reconnect import ReconnectingWatch
from wavedeck.supervisor.service.api.views import EventView, StatusView, TicketView

from .state.diff_rows import DiffRows
from .state.status_index import StatusIndex
from .state.view_state import TicketDetails

T = TypeVar("T")
Post = Callable[[Message], object]

BETWEEN_UPDATES = 0.1
FRAME = 0.02  # A key is painted before what it leads to is fetched, which would compete with that.
SCREENS_EVERY = 0.5
SLOWEST_SCREENS = 2.0


async def off_thread(call: Callable[..., T], *arguments: object) -> T:
    """Unlike asyncio's own threads, this one cannot keep the console from quitting. It fails by refusing."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(call(*arguments))
        except Exception as error:
            result.set_exception(Refusal(str(error)) if isinstance(error, OSError) else error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(result)


@dataclass
class StatusArrived(Message):
    feed: "StatusFeed"
    snapshot: StatusIndex
    events: list[EventView]


@dataclass
class Lost(Message):
    feed: "StatusFeed"
    why: str


@dataclass
class Fetched(Message):
    details: TicketDetails
    screens: dict[str, str]


class StatusFeed:
    """Follows one epic, and what needs a person in the others, through any restart of the supervisor.

    One watch covers every run, and brings the events. The epic gets its own only once it is not the sole run.
    """

    def __init__(self, client: Client, epic: str | None, post: Post, read_only: bool) -> None:
        self._epic, self._post = epic, post
        self._watch, self._own_watch = (
            ReconnectingWatch(client, e, starts=not read_only) for e in (None, epic)
        )
        self._has_own = False
        self._stopped = threading.Event()
        self._arrived = threading.Condition()
        self._is_news = False
        self._status: StatusView | None = None
        self._of_every_run: list[TicketView] = []
        self._events: list[EventView] = []

    def start(self) -> None:
        threading.Thread(target=self._follow_every_run, daemon=True).start()
        threading.Thread(target=self._relay, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        with self._arrived:
            self._arrived.notify()
        self._watch.close()
        self._own_watch.close()

    def _follow_every_run(self) -> None:
        for status, events in self._watch.until_closed(self._lose):
            with self._arrived:
                if not self._has_own and self._epic not in (None, status["epic"]):
                    self._has_own = True
                    threading.Thread(target=self._follow_own, daemon=True).start()
                self._of_every_run = status["tickets"]
                self._events += events
                self._tell(self._status if self._has_own else status)

    def _follow_own(self) -> None:
        for status, _ in self._own_watch.until_closed(self._lose):
            with self._arrived:
                self._tell(status)

    def _tell(self, status: StatusView | None) -> None:
        self._status, self._is_news = status, status is not None
        self._arrived.notify()

    def _lose(self, error: Refusal | OSError) -> float:
        gone = isinstance(error, Disconnected)
        with self._arrived:
            self._flush()
            self._post(
                Lost(self, "The supervisor went away; agents go on. Reconnecting…" if gone else str(error))
            )
        return max(self._watch.backoff(), self._own_watch.backoff())

    def _relay(self) -> None:
        """Of a burst of updates, only the last is indexed and drawn."""
        while not self._stopped.is_set():
            with self._arrived:
                self._arrived.wait_for(lambda: self._is_news or self._stopped.is_set())
                self._flush()
            self._stopped.wait(BETWEEN_UPDATES)

    def _flush(self) -> None:
        if self._is_news and self._status:
            self._post(StatusArrived(self, StatusIndex(self._status, self._of_every_run), self._events))
            self._is_news, self._events = False, []


class FetchRequest(NamedTuple):
    """What the screen shows that the status does not hold."""

    ticket: str = ""
    version: int = 0  # Goes up when something happens to the ticket.
    diff: bool = False
    screens: tuple[str, ...] = ()
    live: bool = False  # The ticket's diff or check log can change with no event.


class Fetcher:
    """Fetches for the latest request alone, so that holding a key down queues nothing."""

    def __init__(self, client: Client, post: Post, read_only: bool) -> None:
        self._client, self._post, self._read_only = client, post, read_only
        self._request: FetchRequest | None = FetchRequest()
        self._changed = threading.Event()
        threading.Thread(target=self._serve, daemon=True).start()

    def want(self, request: FetchRequest | None) -> None:
        """None ends the thread."""
        if request != self._request:
            self._request = request
            self._changed.set()

    def _serve(self) -> None:
        served, sent, read_at, pause = FetchRequest(), Fetched(TicketDetails(), {}), 0.0, SCREENS_EVERY
        while True:
            self._changed.wait(pause if served.screens or served.live else None)
            time.sleep(FRAME)
            self._changed.clear()
            if (request := self._request) is None:
                return
            details = sent.details
            if request[:3] != served[:3] or (request.live and time.monotonic() - read_at > SLOWEST_SCREENS):
                details, read_at = self._details(request, details), time.monotonic()
            screens = sent.screens if request.screens else {}
            # A request made meanwhile may be to leave a stopped supervisor alone.
            if request.screens and self._request == request:
                with suppress(Refusal, OSError):
                    if not self._read_only or self._client.is_running():
                        screens = self._client.screens(request.screens, ansi=True)
            still = (details, screens) == (sent.details, sent.screens)
            served, pause = request, min(pause * 2, SLOWEST_SCREENS) if still else SCREENS_EVERY
            if not still and self._request is not None:
                sent = Fetched(details, screens)
                self._post(sent)

    def _details(self, request: FetchRequest, before: TicketDetails) -> TicketDetails:
        if not request.ticket:
            return TicketDetails()
        details = TicketDetails(request.ticket)
        try:
            details = details._replace(detail=self._client.detail(request.ticket))
            if request.diff:
                diff = read_diff(self._client.project, self._client.change(request.ticket, to_ship=True))
                same = before.diff and before.diff.diff.patch == diff.patch
                details = details._replace(diff=before.diff if same else DiffRows(diff))
        except Exception as error:  # Whatever is wrong with one ticket, the others are shown.
            details = details._replace(trouble=(str if isinstance(error, Refusal | OSError) else repr)(error))
        return details
