"""The `AgentRunner` that reads an agent's screen, and types for it."""

import asyncio
import contextlib
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from ....agents.command_line import message_for
from ....agents.profile import Profile
from ....agents.report import report_instructions
from ....engine.agent_jobs import (
    AgentSeen,
    Answer,
    Answered,
    CheckIdle,
    Deliver,
    Delivered,
    Dismiss,
    IdleChecked,
    Launch,
    Launched,
    LaunchId,
    Message,
    Reported,
    Watched,
)
from ....engine.inputs import Noted
from ....settings import Settings
from ....system.background import keep_going
from ....system.executor import LocalExecutor
from ....system.threads import blocking, blocking_urgently
from ....system.tmux import panes
from ....system.tmux.panes import Pane
from ....system.tmux.private_server import TmuxServer
from ....system.tmux.syntax import LinkLost, TmuxError
from ...project.paths import Project
from ..exchange import Exchange
from . import answer, deliver, idleness
from .keyboard import Exited, Keyboard
from .launch import LaunchRecord, group_of, start_pane, with_wavedeck
from .monitor import Monitor
from .resources import Resources
from .sampler import TICK, Sampler
from .scribe import Scribe

ATTEMPTS = 3
TMUX_PATIENCE = 2.0  # Then agents are ended without it.
RECORDED_AFTER = 0.2  # By then the engine has a job's result.
SCROLLBACK = ("-J", "-S", "-")

T = TypeVar("T")


class TerminalRunner:
    def __init__(
        self,
        project: Project,
        executor: LocalExecutor,
        tell: Callable[[AgentSeen | Reported | Noted], None],
        mask: Callable[[str], str] = str,
    ) -> None:
        self.server = TmuxServer(project.tmux_socket, lambda pane, output: self._sampler.wrote(pane, output))
        self.resources = Resources(project, self.server, executor, tell)
        self._sampler = Sampler(self.resources)
        self._scribe = Scribe(self.resources, mask)
        self._monitors: dict[int, Monitor] = {}
        self._wanted: dict[int, Watched] = {}
        self._dismissing: dict[LaunchId, asyncio.Task[None]] = {}
        self._adopting: asyncio.Task[None] | None = None

    def configure(self, settings: Settings, profiles: Mapping[str, Profile], env: Mapping[str, str]) -> None:
        resources = self.resources
        new_limits = settings.watch != resources.settings.watch
        resources.settings, resources.profiles = settings, profiles
        resources.env, resources.wavedeck = with_wavedeck(env, resources.project)
        self.server.env = resources.env
        for monitor in self._monitors.values():
            if new_limits:
                monitor.reset_health()
            self._sampler.look_soon(monitor)

    def follow(self, watched: Sequence[Watched]) -> None:
        self._wanted = {each.launch.number: each for each in watched}
        self._match_wanted()
        if self._wanted.keys() - self._monitors.keys() and (not self._adopting or self._adopting.done()):
            self._adopting = self.resources.spawn(keep_going("Adopting the agents", self._adopt_wanted))

    async def launch(self, job: Launch) -> Launched:
        # A dismissal that is under way would take the new agent for the old one, whose marks it has.
        if ending := [
            task for old, task in self._dismissing.items() if group_of(old) == group_of(job.launch)
        ]:
            await asyncio.wait(ending)
        monitor = await _persist(lambda: self._launch(job))
        assert monitor.pane
        return Launched(
            monitor.pane.id, monitor.record.command, monitor.record.conversation, monitor.record.interactive
        )

    async def deliver(self, job: Deliver) -> Delivered:
        try:
            monitor = await self._monitor(job.launch)
            if monitor.unprompted:
                return Delivered("later", "the agent has not shown a free input box for its first prompt")
            delivered = await deliver.paste_message(
                Keyboard(monitor), job.number, lambda: self._write(monitor, job.message)
            )
        except (Exited, LinkLost) as cause:
            return Delivered("later", str(cause))
        if delivered.outcome == "sent":
            self._tell_afresh(monitor)
        return delivered

    async def answer(self, job: Answer) -> Answered:
        monitor = await self._monitor(job.launch)
        keyboard = Keyboard(monitor)
        try:
            await answer.press_answer(keyboard, job)
        finally:
            self.resources.spawn(_unmark(keyboard))
        self._tell_afresh(monitor)
        return Answered()

    async def check_idle(self, job: CheckIdle) -> IdleChecked:
        return await idleness.check_unused(await self._monitor(job.launch), job)

    async def dismiss(self, job: Dismiss) -> None:
        launch = job.launch
        if not (task := self._dismissing.get(launch)):
            task = self.resources.spawn(_persist(lambda: self._clear(launch, launch.number)))
            self._dismissing[launch] = task
            task.add_done_callback(lambda _: self._dismissing.pop(launch))
        await asyncio.shield(task)

    async def dismiss_after(self, number: int) -> None:
        listing = self.resources.spawn(self._our_panes())
        if (await asyncio.wait([listing], timeout=TMUX_PATIENCE))[0] and not listing.exception():
            for pane, record in listing.result().items():
                if pane.launch > number:
                    await self._end([pane], [record.launch])
                    await panes.remove(self.server, pane)

    async def launches(self) -> list[LaunchId]:
        """All that have a pane."""
        return [record.launch for record in (await self._our_panes()).values()]

    async def pane_id(self, launch: LaunchId) -> str:
        return pane.id if (pane := (await self._monitor(launch)).pane) else ""

    async def screen(self, launch: LaunchId, ansi: bool) -> str | None:
        if not (monitor := await self._monitor(launch)).pane:
            return None
        capture = await panes.capture(
            self.server, monitor.pane, panes.COLOURED if ansi else panes.PLAIN, even_dead=True
        )
        return capture.text if capture else None

    async def keep_transcripts(self, ticket: str) -> None:
        shown = [it.pane for it in self._monitors.values() if it.pane and it.launch.ticket == ticket]
        await blocking(self._scribe.keep, ticket, await self._scrollbacks(shown), None)

    async def _scrollbacks(self, shown: Sequence[Pane]) -> dict[int, str]:
        """By launch. Ending an agent does not wait long for this."""
        found = {}
        with contextlib.suppress(TmuxError, TimeoutError):
            async with asyncio.timeout(TMUX_PATIENCE):
                for pane in shown:
                    if capture := await panes.capture(self.server, pane, SCROLLBACK, even_dead=True):
                        found[pane.launch] = capture.text
        return found

    async def _close_transcripts(
        self, ticket: str, screens: dict[int, str], is_over: Callable[[LaunchId], bool]
    ) -> None:
        with contextlib.suppress(OSError):  # With no thread to be had, the agent must still be ended.
            await blocking_urgently(self._scribe.keep, ticket, screens, is_over)

    async def close(self, kill: bool) -> None:
        self.follow([])
        for task in self.resources.tasks:
            task.cancel()
        await asyncio.gather(*self.resources.tasks, return_exceptions=True)
        found = None
        with contextlib.suppress(TmuxError):
            known = [monitor.launch for monitor in self._monitors.values()]
            found = await self._panes_to_end(None, known if kill else [])
        if kill:
            launches = {record.launch for record in (found or {}).values()} | {
                a.launch for a in self._monitors.values()
            }
            screens = await self._scrollbacks(list(found or {}))
            await self._end(list(found or {}), list(launches))
            for ticket in {launch.ticket for launch in launches}:
                await self._close_transcripts(ticket, screens, lambda launch: True)
        self._monitors.clear()
        await (self.server.kill() if kill or found == {} else self.server.close())

    async def _our_panes(self, launch: LaunchId | None = None) -> dict[Pane, LaunchRecord]:
        """All our panes, or those of one ticket and role."""
        found = (
            await panes.notes(self.server, group_of(launch) if launch else None)
            if self.server.is_running()
            else {}
        )
        return {pane: LaunchRecord.parse(text) for pane, text in found.items()}

    async def _panes_to_end(
        self, launch: LaunchId | None, doomed: list[LaunchId]
    ) -> dict[Pane, LaunchRecord]:
        """A tmux that hangs or fails does not keep the doomed launches running."""
        listing = self.resources.spawn(self._our_panes(launch))
        if doomed and (not (await asyncio.wait([listing], timeout=TMUX_PATIENCE))[0] or listing.exception()):
            await self._end([], doomed)
        return await listing

    async def _launch(self, job: Launch) -> Monitor:
        launch, found = job.launch, await self._our_panes(job.launch)
        if (monitor := self._adopt(launch, found)).pane:
            return monitor
        if found or monitor.exchange.folder.exists():  # Something has run here before.
            await self._clear(launch, math.inf)
        await blocking(self._scribe.begin, job)
        self._monitors[launch.number] = monitor = self._new_monitor(*await self._start(job))
        self._match_wanted()
        return monitor

    async def _start(self, job: Launch) -> tuple[Pane, LaunchRecord]:
        return await start_pane(self.resources, job)

    def _new_monitor(self, pane: Pane, record: LaunchRecord) -> Monitor:
        return Monitor(self.resources, pane, record)

    async def _monitor(self, launch: LaunchId) -> Monitor:
        return self._monitors.get(launch.number) or self._adopt(launch, await self._our_panes(launch))

    def _adopt(self, launch: LaunchId, found: Mapping[Pane, LaunchRecord]) -> Monitor:
        """Without a pane if it has none."""
        for pane, record in found.items():
            if (
                pane.launch == launch.number
                and record.launch == launch
                and launch.number not in self._monitors
            ):
                self._monitors[launch.number] = self._new_monitor(pane, record)
        return self._monitors.get(launch.number) or Monitor(self.resources, None, LaunchRecord(launch=launch))

    async def _adopt_wanted(self) -> None:
        while missing := self._wanted.keys() - self._monitors.keys():
            try:
                found = await self._our_panes()
            except TmuxError:
                await asyncio.sleep(TICK)
                continue
            for number in missing & self._wanted.keys():
                self._monitors[number] = self._adopt(self._wanted[number].launch, found)
            self._match_wanted()

    def _match_wanted(self) -> None:
        for number, monitor in self._monitors.items():
            wanted = self._wanted.get(number)
            if not wanted:
                if monitor.followed:
                    self._sampler.drop(monitor)
            elif not monitor.followed:
                monitor.reports.expect(wanted.report_due)
                self._sampler.add(monitor)
            elif wanted.report_due != monitor.reports.due:
                monitor.reports.expect(wanted.report_due)
                self._sampler.look_soon(monitor)

    async def _clear(self, launch: LaunchId, up_to: float) -> None:
        """Ends the launches of this ticket and role up to a number."""
        group = group_of(launch)
        known = [
            a for a in self._monitors.values() if a.launch.number <= up_to and group_of(a.launch) == group
        ]
        for monitor in known:
            self._wanted.pop(monitor.launch.number, None)
            self._sampler.drop(monitor)
        others = [m.launch for m in self._monitors.values()] + [w.launch for w in self._wanted.values()]
        is_last = all(other.number <= up_to for other in others if group_of(other) == group)
        found = await self._panes_to_end(launch, [launch] if is_last else [])
        over = [pane for pane in found if pane.launch <= up_to]
        screens = await self._scrollbacks(over)  # First, since a program may clear its screen as it exits.
        # A later launch has the same marks, and has already ended whatever the earlier ones left.
        await self._end(over, [launch] if len(over) == len(found) else [])
        await self._close_transcripts(
            launch.ticket, screens, lambda other: group_of(other) == group and other.number <= up_to
        )
        for pane in over:
            await panes.remove(self.server, pane)
        for monitor in known:
            self._monitors.pop(monitor.launch.number, None)

    async def _end(self, ended: Sequence[Pane], launches: Sequence[LaunchId]) -> None:
        marks = [Exchange(self.resources.project.root, launch).marks for launch in launches]
        await self.resources.executor.end({pane.pid for pane in ended if not pane.dead}, marks)

    def _write(self, monitor: Monitor, message: Message) -> str:
        exchange, text, file = monitor.exchange, message.text, monitor.exchange.message
        if message.opens_step:
            text += report_instructions(monitor.profile, exchange.report, message.outputs)
            file = exchange.prompt
            exchange.discard(exchange.report)
        exchange.write(file, text)
        return message_for(monitor.profile, text, file)

    def _tell_afresh(self, monitor: Monitor) -> None:
        """The engine takes the agent to be working now, although its whole turn may be over already."""

        async def soon() -> None:
            await asyncio.sleep(RECORDED_AFTER)
            monitor.told, monitor.gone = None, False
            self._sampler.look_soon(monitor)

        monitor.given_input()
        self.resources.spawn(soon())


async def _unmark(keyboard: Keyboard) -> None:
    await asyncio.sleep(RECORDED_AFTER)
    await keyboard.send([], answer="")


async def _persist(job: Callable[[], Awaitable[T]]) -> T:
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(LinkLost):
            return await job()
    return await job()
