"""Keeps a meter on each launch from before it starts until its last request has been recorded.

No position in a file is stored. A new supervisor reads all again, and the ledger knows what it has counted.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ....agents.profile import Profile
from ....engine.agent_jobs import Dismiss, Launch, Launched, LaunchId, UsageSeen
from ....engine.state import Run
from ....errors import Unrecorded
from ....system.threads import blocking
from ...project.paths import Project
from ...storage.usage_ledger import LedgerChange, MeteredLaunch, UsageLedger
from ..agent_runner import AgentRunner
from ..exchange import Exchange
from .list_prices import ListPrices
from .meter import UsageReading
from .meter_reader import READ_EVERY, MeterReader

CATCHING_UP, LONGEST_READ = 3.0, 30.0


class Meters:
    def __init__(
        self,
        project: Project,
        ledger: UsageLedger,
        record: Callable[[UsageSeen, LedgerChange], object],
        mask: Callable[[str], str],
    ) -> None:
        """`record` stores the engine's step and the ledger's rows together, or raises `Unrecorded`."""
        self._project, self._ledger, self._record, self._mask = project, ledger, record, mask
        self._reader = MeterReader(project)
        self._prices = ListPrices()
        self._open = {launch.id.number: launch for launch in ledger.open_launches()}
        self._unrecorded: dict[int, UsageReading] = {}
        self._told: list[tuple[int, UsageReading]] = []  # By other hosts,
        self._elsewhere: set[int] = set()  # of these launches.
        self._starting: set[int] = set()
        self._adopted: list[MeteredLaunch] = []
        self._reading = asyncio.Lock()
        self._wanted = asyncio.Event()

    def configure(self, profiles: Mapping[str, Profile], env: Mapping[str, str]) -> None:
        self._reader.configure(profiles, env)
        self._wanted.set()

    def adopt(self, runs: Iterable[Run]) -> None:
        """Puts a meter on the launches that an earlier version began."""
        for run, session in ((each, it) for each in runs for it in each.sessions.values()):
            if (launch := session.launch) and session.pane and launch.number not in self._open:
                found = MeteredLaunch(launch, launch.number, session.model or "", run.confined, run.started)
                self._open[launch.number] = found
                self._adopted.append(found)

    async def launch(self, job: Launch, runner: AgentRunner) -> Launched:
        """The new launch takes over the files of the one before, which is first ended and read out."""
        if (number := job.launch.number) in self._open:  # It may have run, and will begin its files anew.
            await self.catch_up()
        self._starting.add(number)
        try:
            if number not in self._open:
                await self._open_meter(job, runner)
            launched = await runner.launch(job)
            if (mine := self._open[number]).first != number and launched.conversation != job.conversation:
                await self._store(replace(mine, first=number))  # It could not resume.
            return launched
        finally:
            self._starting.discard(number)
            self._wanted.set()

    async def _open_meter(self, job: Launch, runner: AgentRunner) -> None:
        launch = job.launch
        if earlier := self.up_to(launch):
            await runner.dismiss(Dismiss(earlier[-1].id, settings=job.settings))
            await self.close(launch)
        if last := self._ledger.last_launch(launch.ticket, launch.role):
            exchange = Exchange(self._project.root, launch)
            exchange.discard(exchange.hooks)  # So that its lines are never taken for the new launch's.
        first = last.first if last and job.conversation else launch.number
        await self._store(MeteredLaunch(launch, first, job.model or "", job.settings.confined, time.time()))

    async def _store(self, launch: MeteredLaunch) -> None:
        await _insist(lambda: self._commit(opened=[launch]))
        self._open[launch.id.number] = launch

    def up_to(self, launch: LaunchId) -> list[MeteredLaunch]:
        return [
            other
            for number, other in sorted(self._open.items())
            if number <= launch.number and (other.id.ticket, other.id.role) == (launch.ticket, launch.role)
        ]

    def is_open(self, number: int) -> bool:
        return number in self._open

    def read_elsewhere(self, numbers: Iterable[int]) -> list[MeteredLaunch]:
        """Another host reads these, and gives what it finds to `take_reading`."""
        self._elsewhere.update(found := sorted(self._open.keys() & numbers))
        return [self._open[number] for number in found]

    def take_reading(self, number: int, reading: UsageReading) -> None:
        self._told.append((number, replace(reading, behind=False)))

    async def close(self, launch: LaunchId) -> None:
        """For a launch that has ended, and those before it. After this their files may go."""
        for ended in self.up_to(launch):
            async with self._reading:
                if ended.id.number not in self._open:
                    continue
                while await self._read([ended], ending=True):
                    await _insist(self._commit)
                await _insist(partial(self._commit, closed=[ended.id.number]))
                del self._open[ended.id.number]
                self._elsewhere.discard(ended.id.number)

    async def keep_reading(self) -> None:
        while True:
            await self._wanted.wait()
            if not self._open:
                self._wanted.clear()
            elif not await self.read_once():
                await asyncio.sleep(READ_EVERY)

    async def catch_up(self) -> None:
        """An agent that writes without end holds nothing up for long. The rest is read later.

        A first reading is waited for on a slow machine too, or the agent would seem to have told nothing.
        """
        enough = time.monotonic() + CATCHING_UP
        try:
            async with asyncio.timeout(LONGEST_READ):
                while await self.read_once() and time.monotonic() < enough:
                    pass
        except TimeoutError:
            pass
        except Exception:  # Neither a hand-in nor `down` may fail for it.
            logging.getLogger(__name__).exception("Counting the agents' usage failed")

    async def read_once(self) -> bool:
        """Returns whether there is more to read at once."""
        async with self._reading:
            # While the store is behind, the files can wait.
            waiting = self._starting | self._unrecorded.keys()
            behind = await self._read(
                [launch for number, launch in self._open.items() if number not in waiting]
            )
            with suppress(Unrecorded):
                if self._adopted or self._unrecorded:
                    self._commit()
                return behind
        return False

    async def _read(self, launches: Sequence[MeteredLaunch], *, ending: bool = False) -> bool:
        """Returns whether there is more to read at once. What it reads is kept, even if it is cancelled."""
        here = [launch for launch in launches if launch.id.number not in self._elsewhere]
        readings, self._told = self._told, []

        def read() -> None:
            readings.extend(self._reader.read(here, ending=ending).items())
            self._prices.learn(request for _, reading in readings for request in reading.requests)

        try:
            if here or readings:
                await blocking(read)
        finally:
            for number, reading in readings:
                if reading.requests or reading.allowances or reading.complaint:
                    self._unrecorded.setdefault(number, UsageReading()).add(reading)
        return any(reading.behind for _, reading in readings)

    def _commit(self, opened: Iterable[MeteredLaunch] = (), closed: Iterable[int] = ()) -> None:
        change = LedgerChange(self._ledger, [*self._adopted, *opened], list(closed))
        seen = UsageSeen()
        for number in sorted(self._unrecorded.keys() & self._open.keys()):
            metered, reading = self._open[number], self._unrecorded[number]
            for request in reading.requests:
                change.count(metered, request, self._mask(request.model), self._prices.cost(request))
            launch, told = metered.id, reading.allowances.values()
            seen.allowances.extend((launch.agent, it) for it in told if self._mask(it.window) == it.window)
            seen.complaints.extend([(launch.ticket, reading.complaint)] * bool(reading.complaint))
        self._record(replace(seen, added=change.added, unpriced=change.unpriced), change)
        self._adopted, self._unrecorded = [], {}


async def _insist(commit: Callable[[], None]) -> None:
    while True:
        with suppress(Unrecorded):
            return commit()
        await asyncio.sleep(READ_EVERY)
