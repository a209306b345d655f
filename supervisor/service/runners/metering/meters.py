"""Keeps a meter on each launch from before it starts until its last request has been recorded.

No position in a file is stored. A new supervisor reads all again, and the ledger knows what it has counted.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ....agents.profile import ROOT, Profile
from ....engine.agent_jobs import Dismiss, Launch, Launched, LaunchId, UsageSeen
from ....engine.state import Run
from ....errors import Refusal, Unrecorded
from ....system.git.places import locate
from ....system.threads import blocking
from ...project.paths import Project
from ...storage.usage_ledger import LedgerChange, MeteredLaunch, UsageLedger
from ..agent_runner import AgentRunner
from ..agent_sandbox import own_folders
from ..exchange import Exchange
from .launch_files import LaunchFiles
from .list_prices import ListPrices
from .meter import Meter

READ_EVERY = 0.5
CATCHING_UP = 3.0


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
        self._profiles: Mapping[str, Profile] = {}
        self._env: Mapping[str, str] = {}
        self._prices = ListPrices()
        self._open = {launch.id.number: launch for launch in ledger.open_launches()}
        self._meters: dict[int, Meter] = {}
        self._starting: set[int] = set()
        self._adopted: list[MeteredLaunch] = []
        self._reading = asyncio.Lock()
        self._wanted = asyncio.Event()

    def configure(self, profiles: Mapping[str, Profile], env: Mapping[str, str]) -> None:
        self._profiles, self._env = profiles, env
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
        if earlier := self._up_to(launch):
            await runner.dismiss(Dismiss(earlier[-1].id, settings=job.settings))
            await self.close(launch)
        if last := self._ledger.last_launch(launch.ticket, launch.role):
            exchange = Exchange(self._project.root, launch)
            exchange.discard(exchange.hooks)  # So that its lines are never taken for the new launch's.
        first = last.first if last and job.conversation else launch.number
        await self._store(MeteredLaunch(launch, first, job.model or "", job.settings.confined, time.time()))

    async def _store(self, launch: MeteredLaunch) -> None:
        await _insist(lambda: self._commit([], opened=[launch]))
        self._open[launch.id.number] = launch

    def _up_to(self, launch: LaunchId) -> list[MeteredLaunch]:
        return [
            other
            for number, other in sorted(self._open.items())
            if number <= launch.number and (other.id.ticket, other.id.role) == (launch.ticket, launch.role)
        ]

    async def close(self, launch: LaunchId) -> None:
        """For a launch that has ended, and those before it. After this their files may go."""
        for ended in self._up_to(launch):
            async with self._reading:
                if ended.id.number not in self._open:
                    continue
                while (meters := await blocking(self._read, [ended], ending=True)) and meters[0].behind:
                    await _insist(lambda: self._commit(meters))
                await _insist(lambda: self._commit(meters, closed=[ended.id.number]))  # noqa: B023
                del self._open[ended.id.number]
                if meter := self._meters.pop(ended.id.number, None):
                    meter.close()

    async def keep_reading(self) -> None:
        while True:
            await self._wanted.wait()
            if not self._open:
                self._wanted.clear()
            elif not await self.read_once():
                await asyncio.sleep(READ_EVERY)

    async def catch_up(self) -> None:
        """An agent that writes without end holds nothing up for long. The rest is read later."""
        try:
            async with asyncio.timeout(CATCHING_UP):
                while await self.read_once():
                    pass
        except TimeoutError:
            pass
        except Exception:  # Neither a hand-in nor `down` may fail for it.
            logging.getLogger(__name__).exception("Counting the agents' usage failed")

    async def read_once(self) -> bool:
        """Returns whether there is more to read at once."""
        async with self._reading:
            launches = [launch for number, launch in self._open.items() if number not in self._starting]
            with suppress(Unrecorded):
                meters = await blocking(self._read, launches if self._profiles else [])
                if self._adopted or any(it.requests or it.allowances or it.complaint for it in meters):
                    self._commit(meters)
                return any(meter.behind for meter in meters)
        return False

    def _read(self, launches: Sequence[MeteredLaunch], *, ending: bool = False) -> list[Meter]:
        meters = []
        for launch in launches:
            with suppress(Refusal, OSError):  # Its folder is lost, or out of reach for now.
                meter = self._meters.get(launch.id.number) or self._make_meter(launch)
                meters.append(meter)
                for tail in meter.files.tails if ending else ():
                    tail.ending = True
                if ending or not meter.requests:  # Otherwise the store is behind, and the files can wait.
                    meter.read()
        self._prices.learn(request for meter in meters for request in meter.requests)
        return meters

    def _make_meter(self, launch: MeteredLaunch) -> Meter:
        profile = self._profiles.get(launch.id.agent) or self._profiles[ROOT]
        place = locate(self._project.root, launch.id.folder)
        places = own_folders(place, launch.id.agent, self._env, confined=True) if launch.confined else None
        files = LaunchFiles(launch, profile, Exchange(self._project.root, launch.id), self._env, places)
        self._meters[launch.id.number] = meter = Meter(files)
        return meter

    def _commit(
        self, meters: Sequence[Meter], opened: Iterable[MeteredLaunch] = (), closed: Iterable[int] = ()
    ) -> None:
        change = LedgerChange(self._ledger, [*self._adopted, *opened], list(closed))
        seen = UsageSeen()
        for meter in meters:
            launch = meter.launch.id
            for request in meter.requests:
                change.count(meter.launch, request, self._mask(request.model), self._prices.cost(request))
            told = meter.allowances.values()
            seen.allowances.extend((launch.agent, it) for it in told if self._mask(it.window) == it.window)
            seen.complaints.extend([(launch.ticket, meter.complaint)] * bool(meter.complaint))
        self._record(replace(seen, added=change.added, unpriced=change.unpriced), change)
        self._adopted = []
        for meter in meters:
            meter.requests, meter.allowances, meter.complaint = [], {}, ""


async def _insist(commit: Callable[[], None]) -> None:
    while True:
        with suppress(Unrecorded):
            return commit()
        await asyncio.sleep(READ_EVERY)
