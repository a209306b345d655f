"""A watch that outlives the supervisor."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

from ...errors import Refusal
from .client import Client, Disconnected, Watch
from .standing_orders import is_put_down
from .views import StatusUpdate

FIRST_RETRY, LONGEST_RETRY = 0.5, 5.0
RECONNECTS = 5


class ReconnectingWatch:
    """Each event comes once, in order, however often the supervisor is killed. Any thread may `close` it."""

    def __init__(
        self, client: Client, epic: str | None, after: int | None = None, starts: bool = True
    ) -> None:
        """Unless it `starts` a supervisor, it gives the stored status and waits for one."""
        self._client, self._epic, self._after, self._starts = client, epic, after, starts
        self._watch: Watch | None = None
        self._closed = threading.Event()
        self._is_down = False
        self._failures = 0

    def until_closed(self, on_lost: Callable[[Refusal | OSError], float]) -> Iterator[StatusUpdate]:
        """`on_lost` returns the seconds to wait before the next try, or raises."""
        while not self._closed.is_set():
            pause = FIRST_RETRY
            try:
                # Watching starts a supervisor, which must not undo `wavedeck down`.
                if not self._is_down or self._client.is_running():
                    yield from self._read()
            except (Refusal, OSError) as error:
                if not (self._is_down and isinstance(error, Disconnected)):
                    self._failures += 1
                    pause = on_lost(error)
            self._closed.wait(pause)

    def until_down(self) -> Iterator[StatusUpdate]:
        """For a command, which ends when the run is put down or the supervisor cannot be had."""

        def retry_at_once(error: Refusal | OSError) -> float:
            if not isinstance(error, Disconnected) or self._failures > RECONNECTS:
                raise error
            return 0

        for update in self.until_closed(retry_at_once):
            yield update
            if _went_down(update):
                return

    def backoff(self) -> float:
        return min(FIRST_RETRY * 2.0 ** min(self._failures - 1, 10), LONGEST_RETRY)

    def close(self) -> None:
        self._closed.set()
        if self._watch:
            with suppress(OSError):
                self._watch.close()

    def _read(self) -> Iterator[StatusUpdate]:
        if not self._starts and not self._client.is_running():
            yield StatusUpdate(self._client.status(self._epic), [])
            self._is_down = True
            return
        if self._watch and is_put_down(self._client.project) and not self._client.is_running():
            raise Refusal("wavedeck was stopped. All work is kept; `wavedeck resume` carries on.")
        self._watch = self._client.watch(self._epic, self._after)
        if self._closed.is_set():
            self._watch.close()
        for update in self._watch:
            run = update.status["run"]
            self._is_down = bool(run and run["state"] == "down") or _went_down(update)
            self._after, self._failures = update.status["seq"], 0
            yield update


def _went_down(update: StatusUpdate) -> bool:
    return [e["type"] for e in update.events if e["type"] in ("down", "resume", "epic")][-1:] == ["down"]
