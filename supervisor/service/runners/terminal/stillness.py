"""Finds out that a screen which only passes for working has stopped, with nothing at work behind it."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from ....agents.health import span_in_words
from ....agents.precedence import in_its_words
from ....agents.screen.reading import Reading
from ....agents.states import AgentStatus
from . import activity
from .resources import Resources
from .signals import SETTLES, Signals

LONGEST_PROBE = 2.0


class Stillness:
    def __init__(
        self, resources: Resources, signals: Signals, last_edit: Callable[[], Awaitable[float]]
    ) -> None:
        self._resources, self._signals, self._last_edit = resources, signals, last_edit
        self._active_at = resources.clock()  # When it was last known to do anything, on screen or off.
        self._probed_at = 0.0  # When the last probe that found nothing began.
        self._probing: asyncio.Task[None] | None = None
        self._read: Reading | None = None
        self._words = ""

    def stirred(self) -> None:
        self._active_at = self._resources.clock()

    def status(self, reading: Reading, pid: int) -> AgentStatus | None:
        """For an agent that would otherwise be called working."""
        said, now = self._signals.status, self._resources.clock()
        blocked = self._signals.says("blocked")
        if reading.state != "working" or (reading.box and not blocked) or self._signals.says("working"):
            self._active_at = now
            return None
        if not said:
            self._active_at = max(self._active_at, self._signals.moved_at)
        elif reading is not self._read:  # It has said that it does not work, so animation counts for nothing.
            self._read, before, self._words = reading, self._words, reading.masked
            self._active_at = self._active_at if self._words == before else now
        if said and blocked:
            rests = self._signals.settled and now - self._active_at >= SETTLES
            return AgentStatus("still", in_its_words(said)) if rests else None
        limit = self._resources.settings.watch.still_after
        span = min(max(limit / 4, 0.5), LONGEST_PROBE)
        inactive = self._probed_at > self._active_at
        due = self._probed_at + limit if inactive else self._active_at + limit - span
        if now >= due and (not self._probing or self._probing.done()):
            self._probing = self._resources.spawn(self._probe(pid, span, limit))
        if now - self._active_at < limit or not inactive:
            return None
        unchanged = f"its screen is not recognised, and has not changed for {span_in_words(limit)}"
        return AgentStatus("still", in_its_words(said) if said else unchanged)

    async def _probe(self, pid: int, span: float, limit: float) -> None:
        began = self._resources.clock()
        if await activity.computes(self._resources.executor, pid, span):
            self.stirred()
        elif (age := max(time.time() - await self._last_edit(), 0)) < limit:
            self._active_at = max(self._active_at, self._resources.clock() - age)
        else:
            self._probed_at = began
