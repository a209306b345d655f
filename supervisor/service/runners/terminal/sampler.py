"""Decides when each pane is worth a look."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from ....agents.program_status import INTRODUCER
from ....agents.screen.reading import hints_at_dialog, marked_lines
from ....system.background import keep_going
from ....system.tmux import panes
from ....system.tmux.control import OutputConnection
from ....system.tmux.syntax import TmuxError
from ..exchange import read_end
from .deliver import await_history, paste_message
from .keyboard import ATTENDED_FOR, Exited, Keyboard
from .monitor import Monitor
from .resources import Resources

TICK = 1.0  # Panes are counted, files checked, and a pane that keeps writing is read.
SWEEP = 0.04
QUIET = 0.13  # Longer than the gap between two frames of a spinner.
CHATTY = 24_000  # Bytes within a tick. Past this, captures cost less than the output does.
CHATTY_WITH_STATUS = 250_000  # Muting loses its status, and Qwen Code's spinner alone writes 40,000.
GLANCE_EVERY = 0.03  # At the text of each muted pane, which is searched for marks but not read.
GLANCES_A_SECOND = 1700  # For all of them together.
LOOKS_AT_ONCE = 25  # A swamped tmux answers slowly and in order, so a longer line would hold up every key.
MUTED_FOR, RESTS_AFTER = 10.0, 0.3
POLL_EVERY = 0.5
HINT_GAPS = (0.0, 0.05, 0.1, 0.2, 0.4)  # After so many hints in a row that came to nothing.
STATUS_WAIT = 2.0


@dataclass(eq=False, slots=True)
class SampledPane:
    monitor: Monitor
    stop_waiting: Callable[[], None] = lambda: None
    task: asyncio.Task[None] | None = None
    prompting: asyncio.Task[None] | None = None
    wrote_at: float = 0
    looked_at: float = 0
    muted_at: float = 0
    glanced_at: float = math.inf  # While it is muted, nothing is known of what came after.
    glimpse: str = ""
    marked: frozenset[str] = frozenset()  # Its lines that hint at a dialog.
    written: int = 0
    hinted: bool = False
    announced: bool = False  # Its program has announced a status, or run a hook, since the last look.
    false_hints: int = 0
    ended: bool = False

    @property
    def busy(self) -> bool:
        return self.task is not None and not self.task.done()


class Sampler:
    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._by_launch: dict[int, SampledPane] = {}
        self._by_pane: dict[str, SampledPane] = {}
        self._changed: set[SampledPane] = set()  # Those whose screen may differ from the one last read.
        self._muted: dict[str, SampledPane] = {}  # For being chatty.
        self._glancing: asyncio.Task[None] | None = None
        self._stream: OutputConnection | None = None
        self._sweep_due: asyncio.TimerHandle | None = None
        self._ticking: asyncio.Task[None] | None = None

    def add(self, monitor: Monitor) -> None:
        monitor.followed, monitor.look_soon = True, lambda: self.look_soon(monitor)
        sampled = self._by_launch[monitor.launch.number] = SampledPane(
            monitor, ended=not monitor.pane or monitor.pane.dead
        )
        if monitor.pane and not monitor.pane.dead:
            self._by_pane[monitor.pane.id] = sampled
            sampled.stop_waiting = self.resources.executor.on_exit(
                monitor.pane.pid, lambda: self._ended(sampled)
            )
            if self._stream and not monitor.record.interactive:
                self._stream.mute(monitor.pane.id, True)
        self.look_soon(monitor)
        if not self._ticking or self._ticking.done():
            self._ticking = self.resources.spawn(keep_going("Watching the agents", self._tick_forever))

    def drop(self, monitor: Monitor) -> None:
        monitor.followed = False
        if sampled := self._by_launch.pop(monitor.launch.number, None):
            sampled.stop_waiting()
            self._changed.discard(sampled)
            for task in filter(None, (sampled.task, sampled.prompting)):
                task.cancel()
            if monitor.pane and self._by_pane.get(monitor.pane.id) is sampled:
                del self._by_pane[monitor.pane.id]
                self._muted.pop(monitor.pane.id, None)
                if self._stream:
                    self._stream.muted.discard(monitor.pane.id)

    def look_soon(self, monitor: Monitor) -> None:
        """Has it looked at soon, whatever it wrote."""
        if sampled := self._by_launch.get(monitor.launch.number):
            sampled.looked_at = 0
            self._mark_changed(sampled)

    def wrote(self, pane: str, output: bytes) -> None:
        if not (sampled := self._by_pane.get(pane)) or not sampled.monitor.record.interactive:
            return
        sampled.written += len(output)
        signals, most = sampled.monitor.signals, CHATTY
        if signals.announces or INTRODUCER in output:
            sampled.announced |= signals.hear_status()
            sampled.hinted |= signals.says("blocked") and not signals.settled  # It is about to draw on what.
            most = CHATTY_WITH_STATUS if signals.announces else most
        # One that says that it works will also say when it comes to ask.
        if not (sampled.hinted or (signals.status and signals.says("working"))):
            sampled.hinted = hints_at_dialog(sampled.monitor.profile, output)
        self._stirred(sampled, now := time.monotonic())
        if sampled.written > most and self._stream and pane not in self._stream.muted:
            sampled.muted_at, sampled.marked, self._muted[pane] = now, frozenset(), sampled
            self._stream.mute(pane, True)
            if not self._glancing or self._glancing.done():
                self._glancing = self.resources.spawn(keep_going("Watching the agents", self._glance_forever))

    def _stirred(self, sampled: SampledPane, now: float) -> None:
        sampled.wrote_at = now
        sampled.monitor.health.output(self.resources.clock())
        self._mark_changed(sampled)
        if (sampled.hinted or sampled.announced) and not sampled.busy and self._is_due(sampled, now):
            self._start(sampled, now)

    async def _glance_forever(self) -> None:
        while self._muted:
            began, muted = time.monotonic(), list(self._muted)
            for first in range(0, len(muted), LOOKS_AT_ONCE):
                some = muted[first : first + LOOKS_AT_ONCE]
                texts: list[str | None] = [None] * len(some)
                with contextlib.suppress(TmuxError):  # One has gone.
                    texts = [*await panes.texts_of(self.resources.server, some)]
                for pane, text in zip(some, texts, strict=True):
                    self._glanced(pane, text)
            gap = max(GLANCE_EVERY, len(muted) / GLANCES_A_SECOND)
            await asyncio.sleep(max(began + gap - time.monotonic(), gap / 2))

    def _glanced(self, pane: str, text: str | None) -> None:
        """A pane is streamed again once it rests, and now and then to see whether it is still chatty."""
        if not (sampled := self._muted.get(pane)):
            return
        now, monitor = time.monotonic(), sampled.monitor
        sampled.glanced_at = now
        sampled.announced |= monitor.has_new_hooks()
        if text is not None and (text != sampled.glimpse or sampled.announced):
            marked = marked_lines(monitor.profile, text)
            sampled.hinted |= not marked <= sampled.marked
            sampled.glimpse, sampled.marked = text, marked
            self._stirred(sampled, now)
        rests = now - sampled.wrote_at >= RESTS_AFTER
        if rests or now - sampled.muted_at > MUTED_FOR:
            del self._muted[pane]
            sampled.written = 0 if rests else CHATTY * 3 // 4
            sampled.glanced_at, sampled.wrote_at = math.inf, now
            self._mark_changed(sampled)  # For what it writes before the stream is back.
            if self._stream:
                self._stream.mute(pane, False)

    def _ended(self, sampled: SampledPane) -> None:
        sampled.ended = True
        self._mark_changed(sampled)
        if not sampled.busy:
            self._start(sampled, time.monotonic())

    def _mark_changed(self, sampled: SampledPane) -> None:
        self._changed.add(sampled)
        if not self._sweep_due:
            self._sweep_due = asyncio.get_running_loop().call_later(SWEEP, self._sweep)

    def _sweep(self) -> None:
        self._sweep_due = None  # If this one fails, the next change starts another.
        now = time.monotonic()
        due = [sampled for sampled in self._changed if not sampled.busy and self._is_due(sampled, now)]
        if self._stream:
            room = max(LOOKS_AT_ONCE - sum(sampled.busy for sampled in self._by_launch.values()), 0)
            due = sorted(due, key=lambda sampled: sampled.looked_at)[:room]
        for sampled in due:
            self._start(sampled, now)
        self._sweep_due = asyncio.get_running_loop().call_later(SWEEP, self._sweep) if self._changed else None

    def _is_due(self, sampled: SampledPane, now: float) -> bool:
        waited = now - sampled.looked_at
        if not self._stream:  # All at once, so as to share a process.
            return now // POLL_EVERY > sampled.looked_at // POLL_EVERY
        if sampled.announced or (sampled.hinted and waited >= HINT_GAPS[sampled.false_hints]):
            return True
        return waited >= TICK or min(now, sampled.glanced_at) - sampled.wrote_at >= QUIET

    def _start(self, sampled: SampledPane, now: float) -> None:
        if self._stream:
            self._changed.discard(sampled)
        sampled.looked_at, sampled.announced = now, False
        sampled.task = self.resources.spawn(self._sample(sampled))

    async def _sample(self, sampled: SampledPane) -> None:
        monitor = sampled.monitor
        hinted, sampled.hinted = sampled.hinted, False
        if not sampled.ended and monitor.record.interactive:
            try:
                sampled.ended |= not await monitor.look()
            except (TmuxError, OSError):
                self._mark_changed(sampled)
                raise
            missed = hinted and not (monitor.reading and monitor.reading.dialog)
            sampled.false_hints = min(sampled.false_hints + 1, len(HINT_GAPS) - 1) if missed else 0
        if sampled.ended:
            self._changed.discard(sampled)
            await self._report_exit(monitor)
            return
        await monitor.update()
        ready = monitor.unprompted and not monitor.deaf and monitor.reading and monitor.reading.box
        if ready and (not sampled.prompting or sampled.prompting.done()):
            sampled.prompting = self.resources.spawn(self._prompt(monitor))

    async def _report_exit(self, monitor: Monitor) -> None:
        """tmux learns of an exit a moment after we do, and of its status later still."""
        deadline = time.monotonic() + STATUS_WAIT
        pause = 0.002
        while pane := monitor.pane and (await panes.list_panes(self.resources.server))[0].get(
            monitor.launch.number
        ):
            if pane.exit_status is not None or (pane.dead and time.monotonic() > deadline):
                break
            await asyncio.sleep(pause := min(pause * 2, TICK))
        await monitor.report_exit(pane.exit_status if pane else None, lost=not pane)

    async def _prompt(self, monitor: Monitor) -> None:
        """Pastes the first prompt of a program that takes none as an argument."""
        with contextlib.suppress(Exited):
            await await_history(Keyboard(monitor))
            delivered = await paste_message(
                Keyboard(monitor), 0, lambda: read_end(monitor.exchange.first_message)
            )
            if delivered.outcome == "sent":
                await monitor.look()
                monitor.prompted()
                monitor.read_since = self.resources.clock()
                monitor.health.progressed(monitor.read_since)
            elif delivered.outcome == "failed":
                monitor.deaf = delivered.reason
            else:
                await asyncio.sleep(POLL_EVERY)
            self.look_soon(monitor)

    async def _tick_forever(self) -> None:
        while self._by_launch:
            with contextlib.suppress(TmuxError):
                await self._tick()
            await asyncio.sleep(TICK)

    async def _tick(self) -> None:
        living = [sampled for sampled in self._by_launch.values() if not sampled.monitor.gone]
        self.resources.clock()
        if not living:
            return
        try:
            alive, typists = await panes.list_panes(self.resources.server)
        finally:
            self._follow_stream()
        for sampled in living:
            monitor, sampled.written = sampled.monitor, 0
            if not monitor.followed or sampled.busy:
                continue
            pane = alive.get(monitor.launch.number)
            monitor.attended = bool(pane and typists.get(pane.id, ATTENDED_FOR) < ATTENDED_FOR)
            if sampled.ended or not pane or pane.dead:
                self._ended(sampled)
            elif sampled not in self._changed:
                sampled.task = self.resources.spawn(monitor.update())

    def _follow_stream(self) -> None:
        """Output may have been missed between one connection and the next."""
        if self._stream is self.resources.server.stream:
            return
        self._stream = self.resources.server.stream
        self._muted.clear()
        for pane, sampled in self._by_pane.items():
            sampled.glanced_at = math.inf
            self._mark_changed(sampled)
            if self._stream and not sampled.monitor.record.interactive:
                self._stream.mute(pane, True)
