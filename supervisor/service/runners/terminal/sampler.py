"""Decides when each pane is worth a look."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass

from ....agents.screen.reading import hints_at_dialog
from ....system.tmux import panes
from ....system.tmux.control import OutputConnection
from ....system.tmux.syntax import TmuxError
from ..exchange import read_end
from .deliver import paste_message
from .keyboard import ATTENDED_FOR, Exited, Keyboard
from .monitor import Monitor
from .resources import Resources

TICK = 1.0  # Panes are counted, files checked, and a pane that keeps writing is read.
SWEEP = 0.04
QUIET = 0.13  # Longer than the gap between two frames of a spinner.
CHATTY = 24_000  # Bytes within a tick. Past this, captures cost less than the output does.
SAMPLES_A_SECOND = 500  # For all chatty panes together. A few are sampled at every sweep.
LOOKS_AT_ONCE = 25  # A swamped tmux answers slowly and in order, so a longer line would hold up every key.
SAMPLED_FOR = 10.0
POLL_EVERY = 0.5
HINT_GAPS = (0.0, 0.05, 0.1, 0.2, 0.4)  # After so many hints in a row that came to nothing.
STATUS_WAIT = 2.0


@dataclass(eq=False, slots=True)
class SampledPane:
    agent: Monitor
    stop_waiting: Callable[[], None] = lambda: None
    task: asyncio.Task[None] | None = None
    prompting: asyncio.Task[None] | None = None
    wrote_at: float = 0
    looked_at: float = 0
    sampled_since: float = 0
    written: int = 0
    hinted: bool = False
    false_hints: int = 0
    ended: bool = False

    @property
    def busy(self) -> bool:
        return self.task is not None and not self.task.done()


class Sampler:
    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._watches: dict[int, SampledPane] = {}
        self._by_pane: dict[str, SampledPane] = {}
        self._changed: set[SampledPane] = set()  # Those whose screen may differ from the one last read.
        self._sampled = 0
        self._stream: OutputConnection | None = None
        self._sweep_due: asyncio.TimerHandle | None = None
        self._ticking: asyncio.Task[None] | None = None

    def add(self, agent: Monitor) -> None:
        agent.followed = True
        watch = self._watches[agent.launch.number] = SampledPane(
            agent, ended=not agent.pane or agent.pane.dead
        )
        if agent.pane and not agent.pane.dead:
            self._by_pane[agent.pane.id] = watch
            watch.stop_waiting = self.resources.executor.on_exit(agent.pane.pid, lambda: self._ended(watch))
            if self._stream and not agent.record.interactive:
                self._stream.mute(agent.pane.id, True)
        self.look_soon(agent)
        if not self._ticking or self._ticking.done():
            self._ticking = self.resources.spawn(self._tick_forever())

    def drop(self, agent: Monitor) -> None:
        agent.followed = False
        if watch := self._watches.pop(agent.launch.number, None):
            watch.stop_waiting()
            self._changed.discard(watch)
            for task in filter(None, (watch.task, watch.prompting)):
                task.cancel()
            if agent.pane and self._by_pane.get(agent.pane.id) is watch:
                del self._by_pane[agent.pane.id]
                if self._stream:
                    self._stream.muted.discard(agent.pane.id)

    def look_soon(self, agent: Monitor) -> None:
        """Has it looked at soon, whatever it wrote."""
        if watch := self._watches.get(agent.launch.number):
            watch.looked_at = 0
            self._note(watch)

    def wrote(self, pane: str, output: bytes) -> None:
        if not (watch := self._by_pane.get(pane)) or not watch.agent.record.interactive:
            return
        watch.wrote_at = now = time.monotonic()
        watch.agent.health.output(self.resources.clock())
        watch.written += len(output)
        watch.hinted = watch.hinted or hints_at_dialog(watch.agent.profile, output)
        self._note(watch)
        if watch.written > CHATTY and self._stream and pane not in self._stream.muted:
            watch.sampled_since = now
            self._stream.mute(pane, True)
        if watch.hinted and not watch.busy and self._is_due(watch, now):
            self._start(watch, now)

    def _ended(self, watch: SampledPane) -> None:
        watch.ended = True
        self._note(watch)
        if not watch.busy:
            self._start(watch, time.monotonic())

    def _note(self, watch: SampledPane) -> None:
        self._changed.add(watch)
        if not self._sweep_due:
            self._sweep_due = asyncio.get_running_loop().call_later(SWEEP, self._sweep)

    def _sweep(self) -> None:
        now = time.monotonic()
        self._sampled = sum(watch.sampled_since > 0 for watch in self._changed)
        due = [watch for watch in self._changed if not watch.busy and self._is_due(watch, now)]
        if self._stream:
            room = max(LOOKS_AT_ONCE - sum(watch.busy for watch in self._watches.values()), 0)
            due = sorted(due, key=lambda watch: watch.looked_at)[:room]
        for watch in due:
            self._start(watch, now)
        self._sweep_due = asyncio.get_running_loop().call_later(SWEEP, self._sweep) if self._changed else None

    def _is_due(self, watch: SampledPane, now: float) -> bool:
        waited = now - watch.looked_at
        if not self._stream:
            return now // POLL_EVERY > watch.looked_at // POLL_EVERY  # All at once, so as to share a process.
        if watch.sampled_since:
            return waited + SWEEP / 2 >= self._sampled / SAMPLES_A_SECOND
        if watch.hinted and waited >= HINT_GAPS[watch.false_hints]:
            return True
        return waited >= TICK or now - watch.wrote_at >= QUIET

    def _start(self, watch: SampledPane, now: float) -> None:
        if self._stream and not watch.sampled_since:
            self._changed.discard(watch)
        watch.looked_at = now
        watch.task = self.resources.spawn(self._attend(watch))

    async def _attend(self, watch: SampledPane) -> None:
        agent = watch.agent
        hinted, watch.hinted, before = watch.hinted, False, agent.capture
        if not watch.ended and agent.record.interactive:
            try:
                watch.ended |= not await agent.look()
            except TmuxError:
                self._note(watch)
                raise
            missed = hinted and not (agent.reading and agent.reading.dialog)
            watch.false_hints = min(watch.false_hints + 1, len(HINT_GAPS) - 1) if missed else 0
            if watch.sampled_since:
                self._review_sampling(watch, changed=agent.capture is not before)
        if watch.ended:
            self._changed.discard(watch)
            await self._report_exit(agent)
            return
        await agent.update()
        ready = agent.unprompted and not agent.deaf and agent.reading and agent.reading.box
        if ready and (not watch.prompting or watch.prompting.done()):
            watch.prompting = self.resources.spawn(self._prompt(agent))

    def _review_sampling(self, watch: SampledPane, *, changed: bool) -> None:
        """A pane is streamed again once it rests, and now and then to see whether it is still chatty."""
        if changed:
            watch.wrote_at = watch.looked_at
        rests = watch.looked_at - watch.wrote_at >= QUIET
        if (
            (rests or watch.looked_at - watch.sampled_since > SAMPLED_FOR)
            and self._stream
            and watch.agent.pane
        ):
            watch.sampled_since, watch.written = 0, 0 if rests else CHATTY * 3 // 4
            self._stream.mute(watch.agent.pane.id, False)

    async def _report_exit(self, agent: Monitor) -> None:
        """tmux learns of an exit a moment after we do, and of its status later still."""
        deadline = time.monotonic() + STATUS_WAIT
        pause = 0.002
        while pane := agent.pane and (await panes.list_panes(self.resources.server))[0].get(
            agent.launch.number
        ):
            if pane.exit_status is not None or (pane.dead and time.monotonic() > deadline):
                break
            await asyncio.sleep(pause := min(pause * 2, TICK))
        await agent.report_exit(pane.exit_status if pane else None, lost=not pane)

    async def _prompt(self, agent: Monitor) -> None:
        """Pastes the first prompt of a program that takes none as an argument."""
        with contextlib.suppress(Exited):
            delivered = await paste_message(
                Keyboard(agent), 0, lambda: read_end(agent.exchange.first_message)
            )
            if delivered.outcome == "sent":
                await agent.look()
                agent.prompted()
                agent.read_since = self.resources.clock()
                agent.health.progressed(agent.read_since)
            elif delivered.outcome == "failed":
                agent.deaf = delivered.reason
            else:
                await asyncio.sleep(POLL_EVERY)
            self.look_soon(agent)

    async def _tick_forever(self) -> None:
        while self._watches:
            with contextlib.suppress(TmuxError):
                await self._tick()
            await asyncio.sleep(TICK)

    async def _tick(self) -> None:
        watches = [watch for watch in self._watches.values() if not watch.agent.gone]
        self.resources.clock()
        if not watches:
            return
        try:
            alive, typists = await panes.list_panes(self.resources.server)
        finally:
            self._follow_stream()
        for watch in watches:
            agent, watch.written = watch.agent, 0
            if not agent.followed or watch.busy:
                continue
            pane = alive.get(agent.launch.number)
            agent.attended = bool(pane and typists.get(pane.id, ATTENDED_FOR) < ATTENDED_FOR)
            if watch.ended or not pane or pane.dead:
                self._ended(watch)
            elif watch not in self._changed:
                watch.task = self.resources.spawn(agent.update())

    def _follow_stream(self) -> None:
        """Output may have been missed between one connection and the next."""
        if self._stream is self.resources.server.stream:
            return
        self._stream = self.resources.server.stream
        for pane, watch in self._by_pane.items():
            watch.sampled_since = 0
            self._note(watch)
            if self._stream and not watch.agent.record.interactive:
                self._stream.mute(pane, True)
