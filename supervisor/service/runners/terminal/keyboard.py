"""Sends keys to one pane, and reads its screen between them."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from ....agents.screen.reading import Reading, read_screen
from ....errors import Refusal
from ....system.tmux import panes
from ....system.tmux.syntax import TmuxCommand
from .monitor import Monitor

GLANCE = 0.03
ECHO_WAIT = 2.0
STILL_FOR = 0.15  # Some programs take an Enter that closely follows text for a part of it.
ATTENDED_FOR = 60.0


class Exited(Refusal):
    def __init__(self) -> None:
        super().__init__("The agent has exited.")


class Keyboard:
    def __init__(self, monitor: Monitor) -> None:
        if monitor.pane is None:
            raise Exited
        self.monitor, self.pane, self.server = monitor, monitor.pane, monitor.resources.server
        self.column = 0  # Of the cursor, at the last reading.

    async def send(self, commands: list[TmuxCommand], **marks: str) -> None:
        if commands:
            self.monitor.signals.typed()
        await self.server.run(*commands, *(panes.mark(self.pane, *mark) for mark in marks.items()))

    async def read_mark(self, name: str) -> str:
        return await panes.read_mark(self.server, self.pane, name)

    async def is_attended(self) -> bool:
        _, typists = await panes.list_panes(self.server)
        return typists.get(self.pane.id, ATTENDED_FOR) < ATTENDED_FOR

    async def read(self) -> Reading:
        """With colours, which tell a placeholder from a draft."""
        capture = await panes.capture(self.server, self.pane, panes.COLOURED)
        if capture is None:
            raise Exited
        self.column, row = capture.cursor or (0, 0)
        reading = read_screen(self.monitor.profile, capture)
        # A long draft at a plain prompt wraps, and then hides the prompt sign.
        if not reading.box and (whole := await panes.capture(self.server, self.pane, panes.UNWRAPPED)):
            joined = capture.text.count("\n") - whole.text.count("\n")
            unwrapped = read_screen(self.monitor.profile, replace(whole, cursor=(self.column, row - joined)))
            if joined and unwrapped.draft:
                reading = unwrapped
        monitor = self.monitor
        return monitor.signals.weigh(monitor.profile, reading, capture, in_turn=monitor.reports.awaited)

    async def until(self, holds: Callable[[Reading], bool], seconds: float) -> Reading | None:
        deadline = time.monotonic() + seconds
        while True:
            late = time.monotonic() > deadline
            await asyncio.sleep(GLANCE)
            if holds(now := await self.read()):
                return now
            if late:
                return None

    async def echo(self, before: Reading) -> Reading:
        """The screen once it has shown what was typed, as far as it is going to."""
        now = await self.until(lambda now: now.text != before.text, ECHO_WAIT) or before
        deadline = time.monotonic() + ECHO_WAIT
        while True:
            await asyncio.sleep(STILL_FOR)
            earlier, now = now, await self.read()
            if (now.draft or now.text) == (earlier.draft or earlier.text) or time.monotonic() > deadline:
                return now


def squeezed(text: str) -> str:
    return "".join(text.split())
