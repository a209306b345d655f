"""Feeds the engine, stores what it decides, and only then starts the jobs that it asks for."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ...engine import core
from ...engine.agent_jobs import AgentSeen, Dismiss
from ...engine.context import Context
from ...engine.events import Event, headline
from ...engine.inputs import Finished, Input, Tick
from ...engine.jobs import Job, Result
from ...engine.state import PendingJob
from ...engine.world import World
from ...errors import Refusal
from ..api.views import EventView
from ..storage.event_log import FORMAT
from ..storage.store import Store

STORE_RETRY = 1.0
DETAIL_LIMIT = 20_000


class Driver:
    def __init__(
        self,
        store: Store,
        run_job: Callable[[Job], Awaitable[Result]],
        redact: Callable[[str], str],
        on_stored: Callable[[list[EventView]], None],
    ) -> None:
        self.store = store
        self.state = store.load()
        self.world: World | None = None  # Until there is one, inputs wait.
        self.fault = ""  # Why the store cannot be written.
        self.tasks: dict[tuple[int, int], asyncio.Task[Result]] = {}
        self._run_job, self._redact, self._on_stored = run_job, redact, on_stored
        self._loop = asyncio.get_running_loop()
        self._inbox: list[Input] = []
        self._alarm: asyncio.Handle | None = None
        self._halted = False
        self._epoch = time.time() - time.monotonic()

    def now(self) -> float:
        """Like the wall clock, but it neither jumps nor runs while the machine sleeps."""
        return self._epoch + time.monotonic()

    def set_world(self, world: World) -> None:
        if self.world is None and self.store.format < FORMAT:
            self.state = self.store.load(world.settings)
        self.world = world

    def tell(self, told: Input) -> None:
        if isinstance(told, AgentSeen):
            told = replace(told, status=replace(told.status, screen=self._redact(told.status.screen)))
        if not self._inbox:
            self._loop.call_soon(self.flush)
        self._inbox.append(told)

    def order(self, told: Input) -> str:
        """Returns the engine's reply once the order is stored."""
        self.flush()
        if not self._inbox:
            steps = self._take([told])
            if not self.fault:
                return steps[0].reply
        raise Refusal(self.fault)

    def flush(self) -> None:
        if self.world and self._inbox and not self._halted:
            batch, self._inbox = self._inbox, []
            self._take(batch)
            if self.fault:
                self._inbox = batch

    def _take(self, batch: list[Input]) -> list[Context]:
        assert self.world is not None
        steps = [core.step(self.state, self.world, told, self.now()) for told in batch]
        events = [self._as_view(event) for step in steps for event in step.events]
        wake = steps[-1].wake
        try:
            self.store.save(self.state, events)
        except Refusal as unwritable:
            self.state, self.fault, events = self.store.load(self.world.settings), str(unwritable), []
            wake = self.now() + STORE_RETRY
        else:
            self.fault = ""
            self._match_tasks()
        if self._alarm:
            self._alarm.cancel()
        self._alarm = None if wake is None else self._loop.call_later(wake - self.now(), self._tick)
        self._on_stored(events)
        return steps

    def _tick(self) -> None:
        if not self._inbox:
            self._inbox.append(Tick())
        self.flush()

    def _as_view(self, event: Event) -> EventView:
        fields = event.fields()
        fields = {
            name: self._redact(value) if isinstance(value, str) else value for name, value in fields.items()
        }
        text, detail = fields["text"], fields.get("detail", "")
        if fields.pop("quotes", False) and detail:
            fields["lead"] = headline(text)
        fields["text"] = headline(text, detail if event.quotes else "")
        if detail:
            fields["detail"] = detail[-DETAIL_LIMIT:]
        return {"seq": 0, "time": round(time.time(), 3), "ticket": event.ticket, "type": event.type, **fields}

    def _match_tasks(self) -> None:
        """Every stored job has a task, and no other task runs."""
        wanted = {
            (number, pending.attempts): pending
            for number, pending in sorted(self.state.jobs.items())
            if not self.state.shared.down or isinstance(pending.job, Dismiss)
        }
        for key in self.tasks.keys() - wanted.keys():
            self.tasks.pop(key).cancel()
        for key, pending in wanted.items():
            if key not in self.tasks:
                self.tasks[key] = self._loop.create_task(self._do(key[0], pending), name="job")

    async def _do(self, number: int, pending: PendingJob) -> Result:
        if pending.not_before:
            await asyncio.sleep(pending.not_before - self.now())
        result = await self._run_job(pending.job)
        self.tell(Finished(number, result))
        return result

    async def result_of(self, number: int) -> Result | None:
        """None if the job is dropped before it ends."""
        if task := self.tasks.get((number, 0)):
            await asyncio.wait([task])
        self.flush()
        return task.result() if task and not task.cancelled() else None

    async def halt(self) -> None:
        """Leaves unfinished jobs in the store, for the next supervisor."""
        self.flush()
        self._halted = True
        jobs = [task for task in asyncio.all_tasks() if task.get_name() == "job"]
        for task in self.tasks.values():
            task.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)
