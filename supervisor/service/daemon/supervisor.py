"""Wires the running supervisor together, and decides when it may leave."""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ...engine import core
from ...engine.agent_jobs import Watched
from ...engine.context import Context
from ...engine.inputs import Order, Switch, WorldChanged
from ...engine.job_base import JobSettings
from ...engine.jobs import Clean, Job, Result
from ...engine.world import World
from ...errors import Refusal
from ...system import processes
from ...system.background import keep_going
from ...system.executor import LocalExecutor
from ...system.threads import blocking, blocking_urgently
from ..api import remains, standing_orders
from ..api.hosts_in_use import hosts_in_use
from ..api.views import EventView, StatusView
from ..jobs.dispatch import run_job
from ..jobs.gates import remove_gate_worktrees
from ..jobs.job_context import JobContext, Tickets
from ..jobs.land import mend_base
from ..project.environment import Environment
from ..project.known_repositories import remember_repository
from ..project.paths import Project
from ..queries.query_handlers import QueryHandlers
from ..runners.acp.acp_runner import AcpRunner
from ..runners.agent_runner import AgentRunner
from ..runners.metering.meters import Meters
from ..storage.snapshot import Snapshot
from ..storage.store import Store
from .driver import Driver
from .notices import Reminders, notify
from .recent_faults import RecentFaults
from .reloader import Reloader

if TYPE_CHECKING:
    from ..hosts.host_pool import HostPool

LINGER = 1.0  # A command's calls come one after another, each on a connection of its own.
FIRST_CLIENT_PATIENCE = 15.0
NOTICE_PATIENCE = 0.5
STORE_CHECK = 1.0
START_FOR_HOSTS = 10.0
JOB_PATIENCE = (0.5, 0.5, 1.0, 3.0)  # At `down`. Commit hooks are ended between one wait and the next.

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, project: Project, tell_keeper: Callable[[Mapping[str, str]], None]) -> None:
        self.project = project
        self.clients = 0
        self.started = asyncio.Event()  # Until then, only orders to stop are taken.
        self.leaving = asyncio.Event()
        self.listeners: set[asyncio.Event] = set()  # Each is set whenever something has changed.
        store = Store(project.store, create=True)
        self.driver = Driver(
            store, self._run_job, lambda told: self.jobs.secrets.mask_texts(told), self._on_stored
        )
        self.executor = LocalExecutor(project.tag, project.state)
        self.runner: AgentRunner = AcpRunner(
            project, self.executor, self.driver.tell, lambda text: self.jobs.secrets.mask(text)
        )
        self.jobs = JobContext(project, self.executor, self.runner, self.driver.tell)
        self.jobs.secrets.learn(os.environ)
        self.hosts: HostPool | None = None
        self.meters = self.jobs.meters = Meters(
            project, store.ledger, self.driver.record_usage, self.jobs.secrets.mask
        )
        self.meters.adopt(self.driver.state.runs.values())
        self.reloader = Reloader(
            project, Environment(os.environ), lambda: self.driver.state, self._on_reloaded, self.jobs.secrets
        )
        self.queries = QueryHandlers(store, self.executor, supervised=True)
        self.queries.live_tails = self._live_tails
        loop = asyncio.get_running_loop()
        self.faults = RecentFaults(
            self.jobs.secrets.mask, lambda: loop.call_soon_threadsafe(self._wake_listeners)
        )
        self._tell_keeper = tell_keeper
        self._git_marks = {"WAVEDECK_GIT": project.tag}
        self._reminders = Reminders(project.reminders)
        self._followed: list[Watched] | None = None
        self._configured: object = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._notices: set[asyncio.Task[None]] = set()
        self._idle_alarm: asyncio.TimerHandle | None = None

    def _live_tails(self) -> dict[int, str]:
        tails = {slot: shell.tail for slot, shell in self.jobs.gate_shells.items()}
        tails |= self.hosts.home.gate_tails if self.hosts else {}
        return {slot: self.jobs.secrets.mask(tail) for slot, tail in tails.items()}

    def _use_hosts(self) -> None:
        from ..hosts.host_pool import HostPool  # Most have no hosts, and pay nothing for them.

        self.hosts = HostPool(self.jobs, self.driver.tell)
        self.runner = self.jobs.runner = self.jobs.hosts = self.hosts
        self.hosts.note_placed(core.placed(self.driver.state))

    async def start(self) -> None:
        if not self.driver.state.shared.numbers:
            # The agents of a lost store would go on beside the new ones, under the same launch numbers.
            await blocking(remains.end_remains, self.project)
        remember_repository(self.project)
        self._take_standing_stops()
        if standing_orders.is_put_down(self.project):
            self.insist(None)
        self.spawn("Starting", keep_going("Starting", self._take_over))
        self.spawn("Watching the store", self._leave_with_store())

    async def _take_over(self) -> None:
        await self.executor.end_orphans()
        await self.runner.dismiss_after(self.driver.state.shared.numbers)
        if self.driver.state.jobs or not self.driver.state.shared.numbers:
            await blocking(processes.await_git, self._git_marks)
        with suppress(Refusal, OSError):  # The next move tries again, and says why it cannot.
            await blocking(mend_base, self.jobs.under(JobSettings(confined=True)))  # No hook runs.
        self._tell_keeper(self.reloader.environment.values)
        await self.reloader.try_refresh()
        self.driver.flush()
        self.spawn(
            "Reloading", keep_going("Reading the settings and the board", self.reloader.keep_reloading)
        )
        self.spawn("Metering", keep_going("Counting the agents' usage", self.meters.keep_reading))
        self.consider_leaving(FIRST_CLIENT_PATIENCE)
        self.started.set()

    async def _leave_with_store(self) -> None:
        while not self.driver.store.is_lost():
            self._take_standing_stops()
            await asyncio.sleep(STORE_CHECK)
        log.warning("%s has been deleted or replaced; ending the agents", self.project.store)
        self.leaving.set()

    def _take_standing_stops(self) -> None:
        """A client leaves one when it gets no answer."""
        for ticket in standing_orders.stopped_tickets(self.project):
            if Order("stop", ticket) not in self.driver.standing:
                self.insist(ticket)

    def insist(self, ticket: str | None) -> None:
        """Takes up the standing order to stop the ticket, or else to go down."""

        def taken() -> None:
            with suppress(OSError):
                standing_orders.order_file(self.project, ticket).unlink()

        self.driver.insist(Order("stop", ticket) if ticket else Switch("down"), taken)

    async def stop(self) -> None:
        if self._is_down() and hosts_in_use(self.project):  # Only the settings say how to reach them.
            with suppress(TimeoutError):
                await asyncio.wait_for(self.started.wait(), START_FOR_HOSTS)
        jobs, lost = self.driver.halt(), self.driver.store.is_lost()
        if not (lost or self._is_down()):
            await asyncio.gather(*jobs, return_exceptions=True)
        try:
            await self.runner.close(kill=lost or self._is_down())
        except (Refusal, OSError):  # Starting again would not help, and `down` looks for what is left.
            log.exception("Ending the agents failed")
        if not lost:
            await self.meters.catch_up()
        for patience in JOB_PATIENCE if jobs else ():
            if not (await asyncio.wait(jobs, timeout=patience))[1]:
                break
            with suppress(OSError):
                await blocking_urgently(processes.end_commit_hooks, self._git_marks)
        if self._notices:  # Long enough for each to start, and get its event.
            await asyncio.wait(self._notices, timeout=NOTICE_PATIENCE)
        # A job that is still under way is left as a crash would leave it: its git command finishes alone.
        if self.reloader.snapshot and not (lost or self._is_active()) and all(job.done() for job in jobs):
            with suppress(Refusal, OSError):
                await remove_gate_worktrees(self.jobs)

    def spawn(self, what: str, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                log.error("%s failed", what, exc_info=error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    @property
    def snapshot(self) -> Snapshot:
        if self.reloader.snapshot is None:
            raise Refusal(self.reloader.fault)
        return self.reloader.snapshot

    @property
    def world(self) -> World:
        if self.reloader.snapshot is None:
            raise Refusal(self.reloader.fault)
        return self.reloader.masked_world

    def context(self) -> Context:
        """For looking at the state, and not for changing it."""
        self.driver.flush()
        self.queries.epic_status.tickets.drift = slept = self.driver.slept()
        return Context(self.driver.state, self.world, self.driver.now(), slept)

    def status(self, epic: str | None) -> StatusView:
        view = self.queries.status(self.context(), self.snapshot, epic)
        view["supervisor"], view["tmux"] = {"pid": os.getpid()}, {"socket": str(self.project.tmux_socket)}
        held = (
            self.snapshot.held
            and f"{self.snapshot.held}, so the run keeps the settings and tickets that it had."
        )
        faults = (self.driver.fault, self.reloader.fault, held)
        logged = (f"{line.rstrip('.')}. See {self.project.log}." for line in self.faults.lines())
        standing = (
            f"{order.ticket} has been stopped, which has yet to be recorded."
            for order in self.driver.standing
            if isinstance(order, Order)
        )
        view["warnings"] = [*filter(None, faults), *standing, *logged, *view["warnings"]]
        if view["run"] and view["run"]["state"] in ("moving", "stalled") and self._is_down():
            view["run"] = {**view["run"], "state": "down"}
        return view

    def consider_leaving(self, after: float = LINGER) -> None:
        if self._idle_alarm:
            self._idle_alarm.cancel()
        self._idle_alarm = asyncio.get_running_loop().call_later(after, self._leave_if_idle)

    def _leave_if_idle(self) -> None:
        self._idle_alarm = None
        if self._notices:
            self.consider_leaving()
        elif not (self.clients or self._is_active()):
            self.leaving.set()

    def _is_active(self) -> bool:
        state = self.driver.state
        unfinished = state.jobs or state.runs or any(not scope.ended for scope in state.scopes.values())
        return bool(unfinished) and not self._is_down()

    def _is_down(self) -> bool:
        return self.driver.state.shared.down or Switch("down") in self.driver.standing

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
            values = snapshot.environment.values
            self._tell_keeper(values)
            for name in os.environ.keys() - values.keys():
                del os.environ[name]
            os.environ.update(values, **self._git_marks)  # Which git and its hooks inherit.
            if not self.hosts and (
                snapshot.world.settings.other_hosts
                or core.placed(self.driver.state)
                or hosts_in_use(self.project)
            ):
                self._use_hosts()
            self.runner.configure(snapshot.world.settings, snapshot.config.profiles, values)
            self.meters.configure(snapshot.config.profiles, values)
            self._configured = snapshot.config
        if snapshot:
            self.driver.tell(WorldChanged(fresh=self.driver.world is None))
            world = snapshot.world
            self.jobs.tickets = Tickets(
                snapshot.config.tracker, world.board, snapshot.board_paths, world.in_git, world.outside_git
            )
            self.jobs.environment = snapshot.environment
            self.driver.set_world(self.reloader.masked_world)
        if not self._idle_alarm:
            self.consider_leaving()

    def _on_stored(self, events: list[EventView]) -> None:
        state, snapshot = self.driver.state, self.reloader.snapshot
        if self.hosts:
            self.hosts.note_placed(core.placed(state))
        if snapshot:
            if (watched := core.watched(state)) != self._followed:
                self._followed = watched
                self.runner.follow(watched)
            self._reminders.update(Context(state, self.reloader.masked_world, self.driver.now()))
            for event in events:
                if event.get("notice") and snapshot.world.settings.notify.command:
                    self._notices.add(task := self.spawn("notify.command", notify(snapshot, event)))
                    task.add_done_callback(self._notices.discard)
        self._wake_listeners()
        if not self._idle_alarm and not self._is_active():
            self.consider_leaving()

    def _wake_listeners(self) -> None:
        for listener in self.listeners:
            listener.set()
