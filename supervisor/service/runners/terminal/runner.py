"""The engine's jobs on agents. Each can be run again after a crash, and adopts what its first run did."""

import asyncio
import contextlib
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from ....agents.command_line import message_for, report_instructions
from ....agents.profile import Profile
from ....engine.agent_jobs import (
    AgentSeen,
    Answer,
    Answered,
    Deliver,
    Delivered,
    Dismiss,
    Launch,
    Launched,
    LaunchId,
    Message,
    Reported,
    Watched,
)
from ....errors import Refusal
from ....settings import Settings
from ....system import processes
from ....system.tmux import panes
from ....system.tmux.panes import Pane
from ....system.tmux.private_server import TmuxServer
from ....system.tmux.syntax import LinkLost, TmuxError
from ...project.paths import Project
from ..exchange import Exchange
from . import answer, deliver, launch
from .keyboard import Exited, Keyboard
from .launch import LaunchRecord, group_of
from .monitor import Monitor
from .resources import Resources
from .sampler import TICK, Sampler

ATTEMPTS = 3
RECORDED_AFTER = 0.2  # By then the engine has a job's result.

T = TypeVar("T")


class TerminalRunner:
    def __init__(self, project: Project, tell: Callable[[AgentSeen | Reported], None]) -> None:
        self._server = TmuxServer(project.tmux_socket, lambda pane, output: self._sampler.wrote(pane, output))
        self._resources = Resources(project, self._server, tell)
        self._sampler = Sampler(self._resources)
        self._agents: dict[int, Monitor] = {}
        self._wanted: dict[int, Watched] = {}
        self._adopting: asyncio.Task[None] | None = None

    def configure(self, settings: Settings, profiles: Mapping[str, Profile], env: Mapping[str, str]) -> None:
        resources = self._resources
        new_limits = settings.watch != resources.settings.watch
        resources.settings, resources.profiles = settings, profiles
        resources.env, resources.wavedeck = launch.with_wavedeck(env, resources.project.state)
        self._server.env = resources.env
        for agent in self._agents.values():
            if new_limits:
                agent.reset_health()
            self._sampler.look_soon(agent)

    def follow(self, watched: Sequence[Watched]) -> None:
        self._wanted = {each.seat.launch: each for each in watched}
        self._match_wanted()
        if self._wanted.keys() - self._agents.keys() and (not self._adopting or self._adopting.done()):
            self._adopting = self._resources.spawn(self._adopt_wanted())

    async def launch(self, job: Launch) -> Launched:
        agent = await _persist(lambda: self._launch(job))
        assert agent.pane
        return Launched(agent.pane.id, agent.note.command, agent.note.conversation, agent.note.interactive)

    async def deliver(self, job: Deliver) -> Delivered:
        try:
            agent = await self._agent(job.seat)
            if agent.unprompted:
                return Delivered("later", "the agent has not shown a free input box for its first prompt")
            delivered = await deliver.paste_message(
                Keyboard(agent), job.number, lambda: self._write(agent, job.message)
            )
        except (Exited, LinkLost) as cause:
            return Delivered("later", str(cause))
        if delivered.outcome == "sent":
            self._tell_afresh(agent)
        return delivered

    async def answer(self, job: Answer) -> Answered:
        agent = await self._agent(job.seat)
        keyboard = Keyboard(agent)
        try:
            await answer.press_answer(keyboard, job)
        finally:
            self._resources.spawn(_unmark(keyboard))
        self._tell_afresh(agent)
        return Answered()

    async def dismiss(self, job: Dismiss) -> None:
        await _persist(lambda: self._clear(job.seat, job.seat.launch))

    async def screen(self, seat: LaunchId, ansi: bool) -> str | None:
        if not (agent := await self._agent(seat)).pane:
            return None
        capture = await panes.capture(self._server, agent.pane, panes.COLOURED if ansi else panes.PLAIN)
        return capture.text if capture else None

    def attach_command(self, seat: LaunchId, read_only: bool) -> list[str]:
        agent = self._agents.get(seat.launch)
        if not agent or not agent.pane or (agent.told and agent.told.pane_lost):
            raise Refusal(f"The agent of {seat.ticket} has no pane at the moment.")
        return panes.attach_command(self._server, agent.pane, read_only=read_only)

    async def close(self, kill: bool) -> None:
        self.follow([])
        for task in self._resources.tasks:
            task.cancel()
        await asyncio.gather(*self._resources.tasks, return_exceptions=True)
        found = None
        with contextlib.suppress(TmuxError):
            found = await self._survey()
        if kill:
            seats = {note.seat for note in (found or {}).values()} | {a.seat for a in self._agents.values()}
            await self._end(list(found or {}), list(seats))
        self._agents.clear()
        await (self._server.kill() if kill or found == {} else self._server.close())

    async def _survey(self, seat: LaunchId | None = None) -> dict[Pane, LaunchRecord]:
        """All our panes, or those of one ticket and role."""
        found = (
            await panes.notes(self._server, group_of(seat) if seat else None)
            if self._server.is_running()
            else {}
        )
        return {pane: LaunchRecord.model_validate_json(text) for pane, text in found.items()}

    async def _launch(self, job: Launch) -> Monitor:
        seat, found = job.seat, await self._survey(job.seat)
        if (agent := self._adopt(seat, found)).pane:
            return agent
        if found or agent.exchange.folder.exists():  # Something has run here before.
            await self._clear(seat, math.inf)
        self._agents[seat.launch] = agent = Monitor(
            self._resources, *await launch.start_pane(self._resources, job)
        )
        self._match_wanted()
        return agent

    async def _agent(self, seat: LaunchId) -> Monitor:
        return self._agents.get(seat.launch) or self._adopt(seat, await self._survey(seat))

    def _adopt(self, seat: LaunchId, found: Mapping[Pane, LaunchRecord]) -> Monitor:
        """Without a pane if it has none."""
        for pane, note in found.items():
            if pane.launch == seat.launch and note.seat == seat and seat.launch not in self._agents:
                self._agents[seat.launch] = Monitor(self._resources, pane, note)
        return self._agents.get(seat.launch) or Monitor(self._resources, None, LaunchRecord(seat=seat))

    async def _adopt_wanted(self) -> None:
        while missing := self._wanted.keys() - self._agents.keys():
            try:
                found = await self._survey()
            except TmuxError:
                await asyncio.sleep(TICK)
                continue
            for number in missing & self._wanted.keys():
                self._agents[number] = self._adopt(self._wanted[number].seat, found)
            self._match_wanted()

    def _match_wanted(self) -> None:
        for number, agent in self._agents.items():
            wanted = self._wanted.get(number)
            if not wanted:
                if agent.followed:
                    self._sampler.drop(agent)
            elif not agent.followed:
                agent.reports.expect(wanted.report_due)
                self._sampler.add(agent)
            elif wanted.report_due != agent.reports.due:
                agent.reports.expect(wanted.report_due)
                self._sampler.look_soon(agent)

    async def _clear(self, seat: LaunchId, up_to: float) -> None:
        """Ends the launches of this ticket and role up to a number."""
        group = group_of(seat)
        known = [a for a in self._agents.values() if a.seat.launch <= up_to and group_of(a.seat) == group]
        for agent in known:
            self._wanted.pop(agent.seat.launch, None)
            self._sampler.drop(agent)
        found = await self._survey(seat)
        over = [pane for pane in found if pane.launch <= up_to]
        # A later launch has the same marks, and has already ended whatever the earlier ones left.
        await self._end(over, [seat] if len(over) == len(found) else [])
        for pane in over:
            await panes.remove(self._server, pane)
        for agent in known:
            self._agents.pop(agent.seat.launch, None)

    async def _end(self, ended: Sequence[Pane], seats: Sequence[LaunchId]) -> None:
        marks = [Exchange(self._resources.project.root, seat).marks for seat in seats]
        await processes.end({pane.pid for pane in ended if not pane.dead}, marks)

    def _write(self, agent: Monitor, message: Message) -> str:
        exchange, text, file = agent.exchange, message.text, agent.exchange.message
        if message.opens_step:
            text += report_instructions(agent.profile, exchange.report, message.outputs)
            file = exchange.prompt
            exchange.discard(exchange.report)
        exchange.write(file, text)
        return message_for(agent.profile, text, file)

    def _tell_afresh(self, agent: Monitor) -> None:
        """The engine takes the agent to be working now, although its whole turn may be over already."""

        async def soon() -> None:
            await asyncio.sleep(RECORDED_AFTER)
            agent.told, agent.gone = None, False
            self._sampler.look_soon(agent)

        agent.health.progressed(self._resources.clock())
        self._resources.spawn(soon())


async def _unmark(keyboard: Keyboard) -> None:
    await asyncio.sleep(RECORDED_AFTER)
    await keyboard.send([], answer="")


async def _persist(job: Callable[[], Awaitable[T]]) -> T:
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(LinkLost):
            return await job()
    return await job()
