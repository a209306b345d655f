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
    Message,
    Reported,
    Seat,
    Watched,
)
from ....errors import Refusal
from ....settings import Settings
from ....system import processes
from ....system.tmux import panes
from ....system.tmux.panes import Pane
from ....system.tmux.private_server import Server
from ....system.tmux.syntax import LinkLost, TmuxError
from ...project.paths import Project
from ..exchange import Exchange
from . import answer, deliver, launch
from .keyboard import Exited, Keyboard
from .launch import Note, group_of
from .monitor import Agent
from .resources import Post
from .sampler import TICK, Watcher

ATTEMPTS = 3
RECORDED_AFTER = 0.2  # By then the engine has a job's result.

T = TypeVar("T")


class Crew:
    def __init__(self, project: Project, tell: Callable[[AgentSeen | Reported], None]) -> None:
        self._server = Server(project.tmux_socket, lambda pane, output: self._watcher.wrote(pane, output))
        self._post = Post(project, self._server, tell)
        self._watcher = Watcher(self._post)
        self._agents: dict[int, Agent] = {}
        self._wanted: dict[int, Watched] = {}
        self._adopting: asyncio.Task[None] | None = None

    def configure(self, settings: Settings, profiles: Mapping[str, Profile], env: Mapping[str, str]) -> None:
        post = self._post
        new_limits = settings.watch != post.settings.watch
        post.settings, post.profiles = settings, profiles
        post.env, post.wavedeck = launch.with_wavedeck(env, post.project.state)
        self._server.env = post.env
        for agent in self._agents.values():
            if new_limits:
                agent.reset_health()
            self._watcher.stir(agent)

    def follow(self, watched: Sequence[Watched]) -> None:
        self._wanted = {each.seat.launch: each for each in watched}
        self._match_wishes()
        if self._wanted.keys() - self._agents.keys() and (not self._adopting or self._adopting.done()):
            self._adopting = self._post.spawn(self._adopt_wanted())

    async def launch(self, job: Launch) -> Launched:
        agent = await _persist(lambda: self._launch(job))
        assert agent.pane
        return Launched(agent.pane.id, agent.note.command, agent.note.conversation, agent.note.interactive)

    async def deliver(self, job: Deliver) -> Delivered:
        try:
            agent = await self._agent(job.seat)
            if agent.unprompted:
                return Delivered("later", "the agent has not shown a free input box for its first prompt")
            delivered = await deliver.deliver(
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
            await answer.answer(keyboard, job)
        finally:
            self._post.spawn(_unmark(keyboard))
        self._tell_afresh(agent)
        return Answered()

    async def dismiss(self, job: Dismiss) -> None:
        await _persist(lambda: self._clear(job.seat, job.seat.launch))

    async def screen(self, seat: Seat, ansi: bool) -> str | None:
        if not (agent := await self._agent(seat)).pane:
            return None
        capture = await panes.capture(self._server, agent.pane, panes.COLOURED if ansi else panes.PLAIN)
        return capture.text if capture else None

    def attach_command(self, seat: Seat, read_only: bool) -> list[str]:
        agent = self._agents.get(seat.launch)
        if not agent or not agent.pane or (agent.told and agent.told.pane_lost):
            raise Refusal(f"The agent of {seat.ticket} has no pane at the moment.")
        return panes.attach_command(self._server, agent.pane, read_only=read_only)

    async def close(self, kill: bool) -> None:
        self.follow([])
        for task in self._post.tasks:
            task.cancel()
        await asyncio.gather(*self._post.tasks, return_exceptions=True)
        found = None
        with contextlib.suppress(TmuxError):
            found = await self._survey()
        if kill:
            seats = {note.seat for note in (found or {}).values()} | {a.seat for a in self._agents.values()}
            await self._end(list(found or {}), list(seats))
        self._agents.clear()
        await (self._server.kill() if kill or found == {} else self._server.close())

    async def _survey(self, seat: Seat | None = None) -> dict[Pane, Note]:
        """All our panes, or those of one ticket and role."""
        found = (
            await panes.notes(self._server, group_of(seat) if seat else None)
            if self._server.is_running()
            else {}
        )
        return {pane: Note.model_validate_json(text) for pane, text in found.items()}

    async def _launch(self, job: Launch) -> Agent:
        seat, found = job.seat, await self._survey(job.seat)
        if (agent := self._adopt(seat, found)).pane:
            return agent
        if found or agent.exchange.folder.exists():  # Something has run here before.
            await self._clear(seat, math.inf)
        self._agents[seat.launch] = agent = Agent(self._post, *await launch.start(self._post, job))
        self._match_wishes()
        return agent

    async def _agent(self, seat: Seat) -> Agent:
        return self._agents.get(seat.launch) or self._adopt(seat, await self._survey(seat))

    def _adopt(self, seat: Seat, found: Mapping[Pane, Note]) -> Agent:
        """Without a pane if it has none."""
        for pane, note in found.items():
            if pane.launch == seat.launch and note.seat == seat and seat.launch not in self._agents:
                self._agents[seat.launch] = Agent(self._post, pane, note)
        return self._agents.get(seat.launch) or Agent(self._post, None, Note(seat=seat))

    async def _adopt_wanted(self) -> None:
        while missing := self._wanted.keys() - self._agents.keys():
            try:
                found = await self._survey()
            except TmuxError:
                await asyncio.sleep(TICK)
                continue
            for number in missing & self._wanted.keys():
                self._agents[number] = self._adopt(self._wanted[number].seat, found)
            self._match_wishes()

    def _match_wishes(self) -> None:
        for number, agent in self._agents.items():
            wish = self._wanted.get(number)
            if not wish:
                if agent.followed:
                    self._watcher.drop(agent)
            elif not agent.followed:
                agent.reports.expect(wish.report_due)
                self._watcher.add(agent)
            elif wish.report_due != agent.reports.due:
                agent.reports.expect(wish.report_due)
                self._watcher.stir(agent)

    async def _clear(self, seat: Seat, up_to: float) -> None:
        """Ends the launches of this ticket and role up to a number."""
        group = group_of(seat)
        known = [a for a in self._agents.values() if a.seat.launch <= up_to and group_of(a.seat) == group]
        for agent in known:
            self._wanted.pop(agent.seat.launch, None)
            self._watcher.drop(agent)
        found = await self._survey(seat)
        over = [pane for pane in found if pane.launch <= up_to]
        # A later launch has the same marks, and has already ended whatever the earlier ones left.
        await self._end(over, [seat] if len(over) == len(found) else [])
        for pane in over:
            await panes.remove(self._server, pane)
        for agent in known:
            self._agents.pop(agent.seat.launch, None)

    async def _end(self, ended: Sequence[Pane], seats: Sequence[Seat]) -> None:
        marks = [Exchange(self._post.project.root, seat).marks for seat in seats]
        await processes.end({pane.pid for pane in ended if not pane.dead}, marks)

    def _write(self, agent: Agent, message: Message) -> str:
        exchange, text, file = agent.exchange, message.text, agent.exchange.message
        if message.opens_step:
            text += report_instructions(agent.profile, exchange.report, message.outputs)
            file = exchange.prompt
            exchange.discard(exchange.report)
        exchange.write(file, text)
        return message_for(agent.profile, text, file)

    def _tell_afresh(self, agent: Agent) -> None:
        """The engine takes the agent to be working now, although its whole turn may be over already."""

        async def soon() -> None:
            await asyncio.sleep(RECORDED_AFTER)
            agent.told, agent.gone = None, False
            self._watcher.stir(agent)

        agent.health.progressed(self._post.clock())
        self._post.spawn(soon())


async def _unmark(keyboard: Keyboard) -> None:
    await asyncio.sleep(RECORDED_AFTER)
    await keyboard.send([], answer="")


async def _persist(job: Callable[[], Awaitable[T]]) -> T:
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(LinkLost):
            return await job()
    return await job()
