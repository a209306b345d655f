"""Feeds the engine, stores what it decides, and only then starts the jobs that it asks for."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ...engine import core
from ...engine.agent_jobs import UsageSeen
from ...engine.context import Context
from ...engine.events import Event, headline
from ...engine.inputs import Finished, Input, Noted, Order, Switch, Tick
from ...engine.jobs import Failed, Job, Result
from ...engine.scheduling.staying_down import due_jobs
from ...engine.state import PendingJob
from ...engine.world import World
from ...errors import Refusal, Unrecorded
from ...system.shortage import is_shortage
from ..api.views import EventView
from ..storage.store import Store
from ..storage.usage_ledger import LedgerChange

STORE_RETRY = 1.0
DETAIL_LIMIT = 20_000

log = logging.getLogger(__name__)


class Driver:
    def __init__(
        self,
        store: Store,
        run_job: Callable[[Job], Awaitable[Result]],
        mask: Callable[[Input], Input],
        on_stored: Callable[[list[EventView]], None],
    ) -> None:
        self.store = store
        self.state = store.load()
        self.world: World | None = None  # Until there is one, inputs wait.
        self.fault = ""  # Why nothing can be recorded.
        # The orders to stop that wait in the inbox, each with what to do once it has been taken.
        self.standing: dict[Order | Switch, Callable[[], None]] = {}
        self.tasks: dict[tuple[int, int], asyncio.Task[Result]] = {}
        self._run_job, self._mask, self._on_stored = run_job, mask, on_stored
        self._loop = asyncio.get_running_loop()
        self._inbox: list[Input] = []
        self._alarm: asyncio.Handle | None = None
        self._halted = False
        self._dirty = False  # The state has changes that the store has not.
        self._epoch = time.time() - time.monotonic()

    def now(self) -> float:
        """Like the wall clock, but it neither jumps nor runs while the machine sleeps."""
        return self._epoch + time.monotonic()

    def slept(self) -> int:
        return round(time.time() - self.now())

    def set_world(self, world: World) -> None:
        self.world = world
        self._loop.call_soon(self.flush)

    def tell(self, told: Input) -> None:
        if not self._inbox:
            self._loop.call_soon(self.flush)
        self._inbox.append(self._mask(told))

    def order(self, told: Input) -> str:
        """Returns the engine's reply once the order is stored. If it raises, nothing has changed."""
        self._drain()
        if self._inbox or self._halted or not self.world:
            raise Unrecorded(self.fault or "The supervisor is starting or leaving. Try again.")
        return self._take([self._mask(told)])[0].reply

    def record_usage(self, seen: UsageSeen, ledger: LedgerChange) -> None:
        """Like `order`, and also after `halt`, for what the agents spent until they were ended."""
        self._drain()
        if self._inbox or not self.world:
            raise Unrecorded(self.fault)
        self._take([self._mask(seen)], ledger)

    def insist(self, order: Order | Switch, taken: Callable[[], None]) -> None:
        """Stops the order's jobs now. It goes before all else that waits, so that none can start again."""
        if order not in self.standing:
            self._inbox.insert(0, order)
        self.standing[order] = taken
        for number, pending in self.state.jobs.items():
            task = self.tasks.get(key := (number, pending.attempts))
            if task and not task.done() and (isinstance(order, Switch) or order.ticket == pending.ticket):
                self.tasks.pop(key).cancel()
        self._loop.call_soon(self._drain)

    def flush(self) -> None:
        assert asyncio.get_running_loop() is self._loop  # A thread would take inputs beside the loop.
        if not self.fault:  # Otherwise the alarm tries again.
            self._drain()

    def _drain(self) -> None:
        if not (self.world and self._inbox) or self._halted:
            return
        with suppress(Unrecorded):
            try:
                while self._inbox:
                    self._take_waiting(len(self._inbox))
            except Unrecorded:
                raise
            except Exception:
                while self._inbox:
                    self._take_first()
        for order in [order for order in self.standing if order not in self._inbox]:
            self.standing.pop(order)()

    def _take_waiting(self, count: int) -> None:
        self._take(self._inbox[:count])
        del self._inbox[:count]

    def _take_first(self) -> None:
        """An input that the engine cannot take is set aside, so that it holds up no other."""
        told = self._inbox[0]
        try:
            self._take_waiting(1)
            return
        except Unrecorded:
            raise
        except Exception as error:
            if isinstance(told, Order) and isinstance(error, Refusal):
                cause = str(error)
            else:
                log.exception("The engine could not take %s", type(told).__name__)
                cause = f"wavedeck met a fault of its own: {error!r}."
        try:
            self._take([Tick()], trial=True)
        except Unrecorded:
            raise
        except Exception:  # Then the input is not to blame, and must not be lost.
            raise self._hold(f"{cause} Nothing new starts until it has passed.") from None
        if isinstance(told, Finished) and not isinstance(told.result, Failed):
            self._inbox[0] = Finished(told.job, Failed(cause))
        elif isinstance(told, Order):
            self._inbox[0] = Noted(None, f"`{told.verb} {told.ticket}` was not carried out: {cause}")
        else:
            del self._inbox[0]
            self._inbox += [] if self._inbox or isinstance(told, Tick) else [Tick()]  # To set the alarm.

    def _take(
        self, batch: list[Input], ledger: LedgerChange | None = None, *, trial: bool = False
    ) -> list[Context]:
        """All or nothing. A trial is never stored."""
        assert self.world is not None
        self._restore()
        self._dirty = True
        try:
            steps = [core.step(self.state, self.world, told, self.now(), self.slept()) for told in batch]
            events = [self._as_view(event) for step in steps for event in step.events]
            if trial:
                return steps
            try:
                self.store.save(self.state, events, ledger)
            except Refusal as unwritable:
                raise self._hold(str(unwritable)) from None
            self._dirty, self.fault = False, ""
        except (MemoryError, OSError) as error:
            if not is_shortage(error):
                raise
            raise self._hold(f"Nothing new starts for now: {error!r}.") from None
        finally:
            self._restore()
        self._match_tasks()
        self._wake_at(steps[-1].wake)
        self._announce(events)
        return steps

    def _restore(self) -> None:
        if self._dirty and self.world:
            try:
                self.state, self._dirty = self.store.load(), False
            except Refusal as unreadable:
                raise self._hold(str(unreadable)) from None

    def _hold(self, fault: str) -> Unrecorded:
        self.fault = fault
        self._wake_at(self.now() + STORE_RETRY)
        self._loop.call_soon(self._announce, [])
        return Unrecorded(fault)

    def _announce(self, events: list[EventView]) -> None:
        try:
            self._on_stored(events)
        except Exception:  # What has been stored must not be taken a second time.
            log.exception("Passing on the news failed")

    def _wake_at(self, wake: float | None) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm = None if wake is None else self._loop.call_later(wake - self.now(), self._tick)

    def _tick(self) -> None:
        if not self._inbox:
            self._inbox.append(Tick())
        self._drain()

    def _as_view(self, event: Event) -> EventView:
        fields = event.fields()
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
            (number, pending.attempts): pending for number, pending in sorted(due_jobs(self.state).items())
        }
        for key in self.tasks.keys() - wanted.keys():
            self.tasks.pop(key).cancel()
        for key, pending in wanted.items():
            if key not in self.tasks and not self._halted:
                self.tasks[key] = self._loop.create_task(self._do(key[0], pending), name="job")

    async def _do(self, number: int, pending: PendingJob) -> Result:
        if pending.not_before:
            await asyncio.sleep(pending.not_before - self.now())
        try:
            result = await self._run_job(pending.job)
        except Exception as error:  # With no result, its ticket would wait for ever.
            log.exception("The job %s failed", pending.job.do)
            result = Failed(f"wavedeck met a fault of its own: {error!r}.", shortage=is_shortage(error))
        self.tell(Finished(number, result))
        return result

    async def result_of(self, number: int) -> Result | None:
        """None if the job is dropped before it ends."""
        if task := self.tasks.get((number, 0)):
            await asyncio.wait([task])
        self.flush()
        return task.result() if task and not task.cancelled() else None

    def halt(self) -> list[asyncio.Task[Result]]:
        """Leaves unfinished jobs in the store, for the next supervisor. Returns their cancelled tasks."""
        self._drain()
        self._halted = True
        for task in self.tasks.values():
            task.cancel()
        return [task for task in asyncio.all_tasks() if task.get_name() == "job"]
