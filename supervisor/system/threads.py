"""Blocking calls, made from the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class ThreadPool(ThreadPoolExecutor):
    """When no more threads can be had, a call waits for one of those that there are."""

    def _adjust_thread_count(self) -> None:
        # The call is queued by now. Raising would report it as failed, and yet run it later.
        try:
            super()._adjust_thread_count()
        except RuntimeError:
            if not self._threads:
                raise


_URGENT, _OUTER = ThreadPool(16), ThreadPool(16)


async def blocking(call: Callable[P, T], *args: P.args, **named: P.kwargs) -> T:
    """Runs a call in a thread. If cancelled it waits for the thread, so that no lock is let go too soon."""
    return await _wait_out(asyncio.ensure_future(asyncio.to_thread(call, *args, **named)))


async def blocking_urgently(call: Callable[P, T], *args: P.args, **named: P.kwargs) -> T:
    """For ending processes, which must not wait while slow hooks hold all the other threads."""
    return await _wait_out(asyncio.get_running_loop().run_in_executor(_URGENT, partial(call, *args, **named)))


async def blocking_on_others(call: Callable[..., T], *args: object) -> T:
    """For a call that waits for other `blocking` ones. Enough such calls would leave those no thread."""
    return await _wait_out(asyncio.get_running_loop().run_in_executor(_OUTER, call, *args))


async def _wait_out(thread: asyncio.Future[T]) -> T:
    try:
        return await asyncio.shield(thread)
    except asyncio.CancelledError:
        await asyncio.gather(thread, return_exceptions=True)
        raise
