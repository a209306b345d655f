import asyncio
import time


def until(holds, seconds=60, what=None):
    """Polls until `holds()` is truthy, and returns that value."""
    deadline = time.monotonic() + seconds
    while not (value := holds()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if what else holds}"
        time.sleep(0.03)
    return value


async def eventually(holds, seconds=60, what=None):
    """`until`, for tests that run an event loop."""
    deadline = time.monotonic() + seconds
    while not (value := holds()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if what else holds}"
        await asyncio.sleep(0.02)
    return value
