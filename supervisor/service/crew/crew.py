"""The engine's jobs on agents. Each can be run again after a crash, and adopts what its first run did."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from ...agents.launching import message_for, report_instructions
from ...agents.profile import Profile
from ...engine.agent_jobs import (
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
from ...errors import Refusal
from ...hosts import processes
from ...hosts.tmux import panes
from ...hosts.tmux.panes import Pane
from ...hosts.tmux.server import Server
from ...hosts.tmux.syntax import LinkLost, TmuxError
from ...settings import Settings
from ..project import Project
from . import starting
from .agent import Agent
from .exchange import Exchange
from .keyboard import Exited, Keyboard, answer_mark
from .post import Post
from .starting import Note
from .watcher import TICK, Watcher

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
        self._answered: set[int] = set()  # The launches whose marks of an answer are this process's own.

    def configure(self, settings: Settings, profiles: Mapping[str, Profile], env: Mapping[str, str]) -> None:
        post = self._post
        new_limits = settings.watch != post.settings.watch
        post.settings, post.profiles = settings, profiles
        post.env, post.wavedeck = starting.with_wavedeck(env, post.project.state)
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
            delivered = await Keyboard(agent).deliver(job.number, lambda: self._write(agent, job.message))
        except (Exited, LinkLost) as cause:
            return Delivered("later", str(cause))
        if delivered.outcome == "sent":
            self._tell_afresh(agent)
        return delivered

    async def answer(self, job: Answer) -> Answered:
        agent = await self._agent(job.seat)
        keyboard = Keyboard(agent)
        assert agent.pane
        ours = job.seat.launch in self._answered
        self._answered.add(job.seat.launch)
        interrupted = not ours and await panes.read_mark(self._server, agent.pane, "answer") == answer_mark(
            job
        )
        try:
            await keyboard.answer(job, interrupted=interrupted)
        finally:
            self._post.spawn(self._unmark(agent.pane))
        self._tell_afresh(agent)
        return Answered()

    async def dismiss(self, job: Dismiss) -> None:
        await _persist(lambda: self._clear(job.seat, job.seat.launch))

    async def screen(self, seat: Seat, ansi: bool) -> str | None:
        agent = self._agents.get(seat.launch)
        if not agent or not agent.pane:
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

    async def _survey(self) -> dict[Pane, Note]:
        found = await panes.notes(self._server) if self._server.is_running() else {}
        return {pane: Note.unpack(text) for pane, text in found.items()}

    async def _launch(self, job: Launch) -> Agent:
        seat = job.seat
        if (agent := await self._agent(seat)).pane:
            return agent
        if agent.exchange.folder.exists():  # So something may have run here before.
            await self._clear(seat, seat.launch - 1)
        self._agents[seat.launch] = agent = Agent(self._post, *await starting.start(self._post, job))
        self._match_wishes()
        return agent

    async def _agent(self, seat: Seat) -> Agent:
        """Without a pane if it has none."""
        if seat.launch not in self._agents:
            found = await panes.notes(self._server, seat.launch)
            for pane, text in found.items():
                if (note := Note.unpack(text)).seat == seat and seat.launch not in self._agents:
                    self._agents[seat.launch] = Agent(self._post, pane, note)
        return self._agents.get(seat.launch) or Agent(self._post, None, Note(seat=seat))

    async def _adopt_wanted(self) -> None:
        while missing := [
            each.seat for each in self._wanted.values() if each.seat.launch not in self._agents
        ]:
            try:
                found = await asyncio.gather(*map(self._agent, missing))
            except TmuxError:
                await asyncio.sleep(TICK)
                continue
            for agent in found:
                self._agents.setdefault(agent.seat.launch, agent)
            self._match_wishes()

    def _match_wishes(self) -> None:
        for launch, agent in self._agents.items():
            wish = self._wanted.get(launch)
            if not wish:
                if agent.followed:
                    self._watcher.drop(agent)
            elif not agent.followed:
                agent.reports.expect(wish.report_due)
                self._watcher.add(agent)
            elif wish.report_due != agent.reports.due:
                agent.reports.expect(wish.report_due)
                self._watcher.stir(agent)

    async def _clear(self, seat: Seat, up_to: int) -> None:
        """Ends the launches of this ticket and role up to a number."""

        def is_over(other: Seat) -> bool:
            return (other.ticket, other.role) == (seat.ticket, seat.role) and other.launch <= up_to

        known = [agent for agent in self._agents.values() if is_over(agent.seat)]
        for agent in known:
            self._wanted.pop(agent.seat.launch, None)
            self._watcher.drop(agent)
        found = await self._survey()
        over = [pane for pane, note in found.items() if is_over(note.seat)]
        # A later launch has the same marks, and has already ended whatever the earlier ones left.
        succeeded = any(
            (note.seat.ticket, note.seat.role) == (seat.ticket, seat.role) and pane not in over
            for pane, note in found.items()
        )
        await self._end(over, [] if succeeded else [seat])
        for pane in over:
            await panes.remove(self._server, pane)
        for agent in known:
            self._agents.pop(agent.seat.launch, None)
            self._answered.discard(agent.seat.launch)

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

    async def _unmark(self, pane: Pane) -> None:
        await asyncio.sleep(RECORDED_AFTER)
        await self._server.run(panes.mark(pane, "answer", ""))


async def _persist(job: Callable[[], Awaitable[T]]) -> T:
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(LinkLost):
            return await job()
    return await job()
