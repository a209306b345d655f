"""Tasks that nobody waits for, and whose faults must still be heard of."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 10.0

log = logging.getLogger(__name__)


async def keep_going(what: str, work: Callable[[], Awaitable[None]]) -> None:
    """Logs each fault of the work and starts it again, until it returns."""
    pause = FIRST_PAUSE
    while True:
        try:
            return await work()
        except Exception:
            log.exception("%s failed, and starts again", what)
        await asyncio.sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE)
