"""Wires the running supervisor together, and decides when it may leave."""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

from ...engine import core
from ...engine.agent_jobs import Watched
from ...engine.context import Context
from ...engine.inputs import WorldChanged
from ...engine.jobs import Clean, Job, Result
from ...errors import Refusal
from ...system import processes
from ..api.views import EventView, StatusView
from ..jobs.dispatch import perform
from ..jobs.gates import remove_gate_worktrees
from ..jobs.job_context import Workshop, blocking
from ..project.environment import Environment
from ..project.paths import Project
from ..queries.answers import Answers
from ..runners.terminal.runner import Crew
from ..storage.snapshot import Surroundings
from ..storage.store import Store
from .driver import Driver
from .notices import Reminders, notify
from .reloader import Lookout

LINGER = 1.0  # A command's calls come one after another, each on a connection of its own.
FIRST_CLIENT_PATIENCE = 15.0


class Supervisor:
    def __init__(self, project: Project, tell_keeper: Callable[[Mapping[str, str]], None]) -> None:
        self.project = project
        self.clients = 0
        self.leaving = asyncio.Event()
        self.listeners: set[asyncio.Event] = set()  # Each is set whenever something has changed.
        store = Store(project.store, create=True)
        self.driver = Driver(store, self._perform, self._redact, self._on_stored)
        self.crew = Crew(project, self.driver.tell)
        self.shop = Workshop(project, self.crew, self.driver.tell)
        self.lookout = Lookout(project, Environment(os.environ), lambda: self.driver.state, self._on_surveyed)
        self.answers = Answers(store, supervised=True)
        self.answers.live_tails = lambda: {
            n: self._redact(sh.tail) for n, sh in self.shop.gate_shells.items()
        }
        self._tell_keeper = tell_keeper
        self._reminders = Reminders(project.reminders)
        self._followed: list[Watched] | None = None
        self._configured: object = None
        self._chores: set[asyncio.Task[None]] = set()
        self._idle_alarm: asyncio.TimerHandle | None = None

    async def start(self) -> None:
        if self.driver.state.jobs:
            await processes.end((), [self.shop.shell_marks])
            await blocking(processes.await_git, self.shop.git_marks)
        self._tell_keeper(self.lookout.environment.values)
        await self.lookout.try_refresh()
        self.driver.flush()
        self.spawn(self.lookout.keep_looking())
        self.consider_leaving(FIRST_CLIENT_PATIENCE)

    async def stop(self) -> None:
        await self.driver.halt()
        if self.lookout.around and not self._is_active():
            with suppress(Refusal, OSError):
                await remove_gate_worktrees(self.shop)
        await self.crew.close(kill=self.driver.state.deck.down)

    def spawn(self, chore: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
        return task

    @property
    def around(self) -> Surroundings:
        if self.lookout.around is None:
            raise Refusal(self.lookout.fault)
        return self.lookout.around

    def context(self) -> Context:
        """For looking at the state, and not for changing it."""
        self.driver.flush()
        self.answers.overview.tickets.drift = round(time.time() - self.driver.now())
        return Context(self.driver.state, self.around.world, self.driver.now())

    def status(self, epic: str | None) -> StatusView:
        view = self.answers.status(self.context(), self.around, epic)
        view["supervisor"], view["tmux"] = {"pid": os.getpid()}, {"socket": str(self.project.tmux_socket)}
        held = (
            self.around.held and f"{self.around.held}, so the run keeps the settings and tickets that it had."
        )
        view["warnings"] = [*filter(None, (self.driver.fault, self.lookout.fault, held)), *view["warnings"]]
        return view

    def consider_leaving(self, after: float = LINGER) -> None:
        if self._idle_alarm:
            self._idle_alarm.cancel()
        self._idle_alarm = asyncio.get_running_loop().call_later(after, self._leave_if_idle)

    def _leave_if_idle(self) -> None:
        self._idle_alarm = None
        if not self.project.state.exists() or not (self.clients or self._is_active()):
            self.leaving.set()

    def _is_active(self) -> bool:
        state = self.driver.state
        unfinished = state.jobs or state.runs or any(not scope.ended for scope in state.scopes.values())
        return bool(unfinished) and not state.deck.down

    def _redact(self, text: str) -> str:
        return self.lookout.environment.redact(text)

    async def _perform(self, job: Job) -> Result:
        result = await perform(self.shop, job)
        state = self.driver.state
        if (
            isinstance(job, Clean)
            and not state.queued
            and all(r.stage == "closing" for r in state.runs.values())
        ):
            with suppress(Refusal, OSError):  # `clean` tries again, and says why it cannot.
                await remove_gate_worktrees(self.shop)
        return result

    def _on_surveyed(self) -> None:
        around = self.lookout.around
        if around and around.workspace is not self._configured:
            self._configured = around.workspace
            values = around.environment.values
            self._tell_keeper(values)
            for name in os.environ.keys() - values.keys():
                del os.environ[name]
            os.environ.update(values, **self.shop.git_marks)  # Which git and its hooks inherit.
            self.crew.configure(around.world.settings, around.workspace.profiles, values)
        if around:
            self.driver.tell(WorldChanged(fresh=self.driver.world is None))
            self.shop.around, self.driver.world = around, around.world
        if not self._idle_alarm:
            self.consider_leaving()

    def _on_stored(self, events: list[EventView]) -> None:
        state, around = self.driver.state, self.lookout.around
        if around:
            if (watched := core.watched(state)) != self._followed:
                self._followed = watched
                self.crew.follow(watched)
            self._reminders.update(Context(state, around.world, self.driver.now()))
            for event in events:
                if event["type"] == "need" and around.world.settings.notify.command:
                    self.spawn(notify(around, event))
        for listener in self.listeners:
            listener.set()
        if not self._idle_alarm and not self._is_active():
            self.consider_leaving()
