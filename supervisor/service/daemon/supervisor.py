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
from ...engine.events import NeedRaised
from ...engine.inputs import WorldChanged
from ...engine.jobs import Clean, Job, Result
from ...errors import Refusal
from ...system import processes
from ...system.executor import Executor, LocalExecutor
from ...system.threads import blocking
from ..api.views import EventView, StatusView
from ..jobs.dispatch import run_job
from ..jobs.gates import remove_gate_worktrees
from ..jobs.job_context import JobContext, Tickets
from ..project.environment import Environment
from ..project.paths import Project
from ..queries.answers import Answers
from ..runners.agent_runner import AgentRunner
from ..runners.terminal.runner import TerminalRunner
from ..storage.snapshot import Snapshot
from ..storage.store import Store
from .driver import Driver
from .notices import Reminders, notify
from .reloader import Reloader

LINGER = 1.0  # A command's calls come one after another, each on a connection of its own.
FIRST_CLIENT_PATIENCE = 15.0


class Supervisor:
    def __init__(self, project: Project, tell_keeper: Callable[[Mapping[str, str]], None]) -> None:
        self.project = project
        self.clients = 0
        self.leaving = asyncio.Event()
        self.listeners: set[asyncio.Event] = set()  # Each is set whenever something has changed.
        store = Store(project.store, create=True)
        self.driver = Driver(store, self._run_job, self._redact, self._on_stored)
        self.executor: Executor = LocalExecutor(project.tag)
        self.runner: AgentRunner = TerminalRunner(project, self.executor, self.driver.tell)
        self.jobs = JobContext(project, self.executor, self.runner, self.driver.tell)
        self.reloader = Reloader(
            project, Environment(os.environ), lambda: self.driver.state, self._on_reloaded
        )
        self.answers = Answers(store, self.executor, supervised=True)
        self.answers.live_tails = lambda: {
            n: self._redact(sh.tail) for n, sh in self.jobs.gate_shells.items()
        }
        self._tell_keeper = tell_keeper
        self._git_marks = {"WAVEDECK_GIT": project.tag}
        self._reminders = Reminders(project.reminders)
        self._followed: list[Watched] | None = None
        self._configured: object = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._idle_alarm: asyncio.TimerHandle | None = None

    async def start(self) -> None:
        if self.driver.state.jobs:
            await self.executor.end_orphans()
            await blocking(processes.await_git, self._git_marks)
        self._tell_keeper(self.reloader.environment.values)
        await self.reloader.try_refresh()
        self.driver.flush()
        self.spawn(self.reloader.keep_reloading())
        self.consider_leaving(FIRST_CLIENT_PATIENCE)

    async def stop(self) -> None:
        await self.driver.halt()
        if self.reloader.snapshot and not self._is_active():
            with suppress(Refusal, OSError):
                await remove_gate_worktrees(self.jobs)
        await self.runner.close(kill=self.driver.state.shared.down)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    @property
    def snapshot(self) -> Snapshot:
        if self.reloader.snapshot is None:
            raise Refusal(self.reloader.fault)
        return self.reloader.snapshot

    def context(self) -> Context:
        """For looking at the state, and not for changing it."""
        self.driver.flush()
        self.answers.epic_status.tickets.drift = round(time.time() - self.driver.now())
        return Context(self.driver.state, self.snapshot.world, self.driver.now())

    def status(self, epic: str | None) -> StatusView:
        view = self.answers.status(self.context(), self.snapshot, epic)
        view["supervisor"], view["tmux"] = {"pid": os.getpid()}, {"socket": str(self.project.tmux_socket)}
        held = (
            self.snapshot.held
            and f"{self.snapshot.held}, so the run keeps the settings and tickets that it had."
        )
        view["warnings"] = [*filter(None, (self.driver.fault, self.reloader.fault, held)), *view["warnings"]]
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
        return bool(unfinished) and not state.shared.down

    def _redact(self, text: str) -> str:
        return self.reloader.environment.redact(text)

    async def _run_job(self, job: Job) -> Result:
        result = await run_job(self.jobs, job)
        state = self.driver.state
        if (
            isinstance(job, Clean)
            and not state.queued
            and all(r.stage == "closing" for r in state.runs.values())
        ):
            with suppress(Refusal, OSError):  # `clean` tries again, and says why it cannot.
                await remove_gate_worktrees(self.jobs)
        return result

    def _on_reloaded(self) -> None:
        snapshot = self.reloader.snapshot
        if snapshot and snapshot.config is not self._configured:
            self._configured = snapshot.config
            values = snapshot.environment.values
            self._tell_keeper(values)
            for name in os.environ.keys() - values.keys():
                del os.environ[name]
            os.environ.update(values, **self._git_marks)  # Which git and its hooks inherit.
            self.runner.configure(snapshot.world.settings, snapshot.config.profiles, values)
        if snapshot:
            self.driver.tell(WorldChanged(fresh=self.driver.world is None))
            world = snapshot.world
            self.jobs.tickets = Tickets(
                snapshot.config.tracker, world.board, snapshot.board_paths, world.in_git
            )
            self.jobs.environment = snapshot.environment
            self.driver.set_world(world)
        if not self._idle_alarm:
            self.consider_leaving()

    def _on_stored(self, events: list[EventView]) -> None:
        state, snapshot = self.driver.state, self.reloader.snapshot
        if snapshot:
            if (watched := core.watched(state)) != self._followed:
                self._followed = watched
                self.runner.follow(watched)
            self._reminders.update(Context(state, snapshot.world, self.driver.now()))
            for event in events:
                if event["type"] == NeedRaised.type and snapshot.world.settings.notify.command:
                    self.spawn(notify(snapshot, event))
        for listener in self.listeners:
            listener.set()
        if not self._idle_alarm and not self._is_active():
            self.consider_leaving()
