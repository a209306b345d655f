"""Makes keys that are typed ahead wait for what the last one asked of the supervisor."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

LONGEST_WAIT = 10.0


class KeyHold:
    def __init__(self) -> None:
        self._works = 0
        self._released = asyncio.Event()
        self._released.set()

    @property
    def is_busy(self) -> bool:
        return self._works > 0

    def during(self, work: Awaitable[None]) -> Awaitable[None]:
        """The hold begins now, and not when the work does."""

        async def held() -> None:
            try:
                await work
            finally:
                self._works -= 1
                if not self._works:
                    self._released.set()

        self._works += 1
        self._released.clear()
        return held()

    async def wait(self) -> None:
        """A supervisor that hangs delays one key only."""
        if not self._released.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._released.wait(), LONGEST_WAIT)
            self._released.set()
