"""Does each step, and speaks to each agent, on the host that has its work folder."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...agents.profile import Profile
from ...engine.agent_jobs import (
    Answer,
    Answered,
    CheckIdle,
    Deliver,
    Delivered,
    Dismiss,
    IdleChecked,
    Launch,
    Launched,
    LaunchId,
    Watched,
)
from ...engine.capacity import REMOVED
from ...engine.inputs import HostSeen, Input, Noted
from ...engine.job_base import BaseJob, Checkout, JobSettings, Placed
from ...engine.jobs import Clean, Gate, SetAside
from ...errors import Refusal
from ...settings import Settings
from ...system.git.command import Git
from ...system.git.unfinished_work import agreed_ref
from ...system.hosts.transport import Unreachable
from ...system.threads import blocking
from ..api.hosts_in_use import CLOSING, hosts_in_use, note_hosts_in_use
from ..jobs.job_context import How, JobContext
from ..runners.terminal.scribe import PRUNE_EVERY
from ..storage.kept_transcripts import prune_transcripts
from .commit_transfer import forget_branch
from .identity import host_identity
from .mirror import BranchAtHome, HeldFolder
from .remote_host import Address, RemoteHost
from .supplies import Supplies
from .worker import Worker, no_step
from .worker_link import Home, WorkerLink, for_host

log = logging.getLogger(__name__)


class HostPool:
    """An `AgentRunner`, and a job's `OtherHosts`. It is made only once the settings or a run name a host."""

    def __init__(self, jobs: JobContext, tell: Callable[[Input], None], *, visits: bool = False) -> None:
        """One that only `visits` has workers and containers apart from the supervisor's."""
        self._local, self._jobs, self._visits = jobs.runner, jobs, visits
        self._in_use = {} if visits else hosts_in_use(jobs.project)
        self.home = Home(jobs, tell, Supplies(jobs.project, Settings(), {}, {}), self._turn_ended)
        self.hosts: dict[str, RemoteHost] = {}
        self._watched: dict[int, Watched] = {}
        self._configured = asyncio.Event()
        self._fetches: dict[str, asyncio.Task[None]] = {}
        self._fetching = defaultdict[str, asyncio.Lock](asyncio.Lock)  # `down` waits for no ticket's lock.
        self._pruned = 0.0
        self._closing: set[asyncio.Task[None]] = set()

    def configure(self, settings: Settings, profiles: Mapping[str, Profile], env: Mapping[str, str]) -> None:
        self._local.configure(settings, profiles, env)
        self.set_hosts(settings, profiles, env)

    def set_hosts(self, settings: Settings, profiles: Mapping[str, Profile], env: Mapping[str, str]) -> None:
        """A host that leaves the settings is kept for the runs that it has."""
        self.home.supplies = Supplies(self._jobs.project, settings, profiles, env)
        for name, wanted in settings.other_hosts.items():
            host = self.hosts.get(name)
            if host and replace(host.settings, max_agents=wanted.max_agents) == wanted:
                continue
            if host:
                self._closing.add(task := asyncio.create_task(host.close()))
                task.add_done_callback(self._closing.discard)
            identity = host_identity(self._jobs.project, name, visits=self._visits)
            self.hosts[name] = RemoteHost(name, wanted, identity, self.home)
        for name in {placed.host for placed in self.home.placed.values()} - self.hosts.keys():
            self.home.tell(HostSeen(name, REMOVED))
        self._configured.set()
        self._configured = asyncio.Event()
        self._share_out()

    def note_placed(self, placed: Sequence[Placed]) -> None:
        if (by_ticket := {each.checkout.ticket: each for each in placed}) != self.home.placed:
            self.home.placed = by_ticket
            for host in self.hosts.values():
                host.note_placed()

    async def worker(self, settings: JobSettings, folder: str, *, waits: bool = True) -> WorkerLink:
        while not (host := self.hosts.get(settings.host)):
            if not waits:
                raise Unreachable(f"{settings.host} cannot be reached: {REMOVED}")
            await self._configured.wait()
        if waits:
            self._note_in_use(host)
        return await host.worker(host.address(folder, settings.placement), waits=waits)

    def _note_in_use(self, host: RemoteHost) -> None:
        if not self._visits and self._in_use.get(host.name) != "":
            note_hosts_in_use(self._jobs.project, in_use := self._in_use | {host.name: ""})
            self._in_use = in_use

    async def lacks_folder(self, settings: JobSettings, checkout: Checkout) -> bool:
        if host := self.hosts.get(settings.host):
            self._note_in_use(host)
            host.connect(host.address(checkout.folder, settings.placement))
        with suppress(Unreachable):
            worker = await self.worker(settings, checkout.folder, waits=False)
            return worker.held.get(checkout.ticket) != HeldFolder(checkout, settings.placement)
        return False

    async def do(
        self, step: Callable[..., Any], job: BaseJob, args: Sequence[Any], commits: list[str], how: How
    ) -> Any:
        settings, launch, checkout = (
            job.settings,
            getattr(job, "launch", None),
            getattr(job, "checkout", None),
        )
        folder = job.folder if isinstance(job, Gate) else (launch or checkout).folder  # type: ignore[union-attr]
        worker = await self.worker(settings, folder, waits=how not in ("at-once", "look"))
        held = HeldFolder(checkout, settings.placement) if checkout and checkout.folder == folder else None
        if held and (there := worker.held.get(held.checkout.ticket)) != held:
            if how in ("at-once", "look"):
                raise Unreachable(f"{settings.host} has no folder for it now")
            if there:
                host = self.hosts[settings.host]
                await host.release_leftovers(host.connect(host.address(folder, settings.placement)))
        if isinstance(job, Dismiss):
            return await worker.do(step, job, args, None)
        worker.configure(*[launch.agent] if launch else ())
        await worker.supply(settings.copy)
        aside = job.branch if isinstance(job, SetAside) else ""
        home = await worker.commits.send(
            settings.base, commits, None if how == "look" else held, aside and f"{aside}*"
        )
        result = await worker.do(step, job, args, home)
        if home and (how == "commits" or home.tip != home.agreed):
            await worker.fetch_work(home, aside)
        return result

    async def holder(self, ticket: str) -> tuple[WorkerLink, BranchAtHome]:
        """The worker that has the ticket's folder, with all that has been done to its branch at home."""
        if not (placed := self.home.placed.get(ticket)):
            raise Unreachable("it is on no host")
        settings = JobSettings.of(self.home.supplies.settings)
        settings = replace(settings, host=placed.host, placement=placed.placement)
        worker = await self.worker(settings, placed.checkout.folder, waits=False)
        if worker.held.get(ticket) != (held := HeldFolder(placed.checkout, placed.placement)):
            raise Unreachable(f"{placed.host} has no folder for it now")
        home = await worker.commits.send(settings.base, [], held, "")
        assert home
        if home.tip != home.agreed or home.unfinished:  # With its folder deleted, only home has that.
            await worker.do(no_step, Clean(placed.checkout, None, settings=settings), (), home)
        return worker, home

    async def fetch_work(self, ticket: str) -> None:
        with suppress(Unreachable):
            try:
                async with self._fetching[ticket]:
                    worker, home = await self.holder(ticket)
                    await worker.fetch_work(home)
            except Unreachable:
                raise
            except Refusal as refusal:  # The next hand-in meets it too.
                self.home.tell(Noted(ticket, f"Its work could not be fetched. {refusal}"))

    def _turn_ended(self, ticket: str) -> None:
        async def fetch() -> None:
            async with self._jobs.ticket_locks[ticket]:
                del self._fetches[ticket]
                await self.fetch_work(ticket)
            with suppress(Refusal):
                await self._fetch_transcripts(ticket)

        if ticket not in self._fetches and (placed := self.home.placed.get(ticket)):
            self._fetches[ticket] = self.hosts[placed.host].spawn(fetch())

    async def look_at_work(self, ticket: str, patience: float) -> None:
        """Fetches it as at a turn's end, unless that takes too long."""
        with suppress(KeyError):  # Its host has left the settings.
            self._turn_ended(ticket)
        if fetching := self._fetches.get(ticket):
            await asyncio.wait([fetching], timeout=patience)

    async def release(self, job: Clean) -> None:
        ticket = job.checkout.ticket
        with suppress(Unreachable):
            worker, home = await self.holder(ticket)
            await worker.release(home.held, home)
        await self.discard(job.settings, job.checkout.folder)
        if time.time() > self._pruned + PRUNE_EVERY:
            self._pruned = time.time()
            await blocking(prune_transcripts, self._jobs.project)
        for branch in await blocking(forget_branch, Git(self._jobs.project.root), job.checkout):
            self.home.tell(Noted(ticket, f"Kept its uncommitted changes as the branch {branch}"))

    async def clean(self) -> list[str]:
        """Fetches and removes what no run has. Returns a line for each host where that cannot be done."""
        lines = []
        for name, host in self.hosts.items():
            await host.settled()
            try:
                if shared := host.connections.get(Address()):
                    await host.release_leftovers(shared)
                trouble = host.trouble
            except Refusal as refusal:
                trouble = str(refusal)
            lines += [f"Could not clean {name}: {trouble}"] * bool(trouble)
        return lines

    async def discard(self, settings: JobSettings, folder: str) -> None:
        if host := self.hosts.get(settings.host):
            host.remove(host.address(folder, settings.placement))

    def follow(self, watched: Sequence[Watched]) -> None:
        self._watched = {each.launch.number: each for each in watched if each.host}
        self._local.follow([each for each in watched if not each.host])
        self._share_out()

    def _share_out(self) -> None:
        for name, host in self.hosts.items():
            host.follow([each for each in self._watched.values() if each.host == name])

    async def launch(self, job: Launch) -> Launched:
        if not job.settings.host:
            return await self._local.launch(job)
        keys = await blocking(self.home.supplies.keys_of, job.launch.agent)
        worker = await self.worker(job.settings, job.launch.folder)
        worker.configure(job.launch.agent)
        worker.link.notify((Worker.take_keys, job.launch.agent, keys))
        return await worker.call(Worker.launch, for_host(job))

    async def deliver(self, job: Deliver) -> Delivered:
        if not job.settings.host:
            return await self._local.deliver(job)
        worker = await self.worker(job.settings, job.launch.folder)
        return await worker.call(Worker.deliver, for_host(job))

    async def answer(self, job: Answer) -> Answered:
        self._share_out()  # It may come with a command that is now allowed everywhere.
        if not job.settings.host:
            return await self._local.answer(job)
        await (await self.worker(job.settings, job.launch.folder)).call(Worker.answer, for_host(job))
        return Answered()

    async def check_idle(self, job: CheckIdle) -> IdleChecked:
        if not job.settings.host:
            return await self._local.check_idle(job)
        worker = await self.worker(job.settings, job.launch.folder)
        return await worker.call(Worker.check_idle, for_host(job))

    async def dismiss(self, job: Dismiss) -> None:
        if not job.settings.host:
            await self._local.dismiss(job)
            return
        worker = await self.worker(job.settings, job.launch.folder, waits=False)
        ending = self._jobs.meters.up_to(job.launch) if self._jobs.meters else []
        worker.configure(*(each.id.agent for each in ending))
        await worker.call(Worker.dismiss, job.launch, worker.meters_of([each.id.number for each in ending]))
        await worker.fetch_transcripts(job.launch.ticket)

    async def dismiss_after(self, number: int) -> None:
        await self._local.dismiss_after(number)

    async def screen(self, launch: LaunchId, ansi: bool) -> str | None:
        if not (watched := self._watched.get(launch.number)):
            return await self._local.screen(launch, ansi)
        try:
            settings = JobSettings(host=watched.host, placement=watched.placement)
            return await (await self.worker(settings, launch.folder, waits=False)).call(
                Worker.screen, launch, ansi
            )
        except Unreachable as error:
            return str(error)

    async def keep_transcripts(self, ticket: str) -> None:
        await self._local.keep_transcripts(ticket)
        with suppress(Unreachable):
            await self._fetch_transcripts(ticket)

    async def _fetch_transcripts(self, ticket: str) -> None:
        for each in [each for each in self._watched.values() if each.launch.ticket == ticket]:
            settings = JobSettings(host=each.host, placement=each.placement)
            worker = await self.worker(settings, each.launch.folder, waits=False)
            await worker.fetch_transcripts(ticket, so_far=True)

    async def close(self, kill: bool) -> None:
        local, _ = await asyncio.gather(
            self._local.close(kill), self.close_hosts(kill), return_exceptions=True
        )
        if local:
            raise local

    async def close_hosts(self, kill: bool) -> None:
        """Notes those where something may be left, for `down` to tell of and to try again."""
        troubles = await asyncio.gather(*(self._close_host(host, kill) for host in self.hosts.values()))
        left = {
            name: why for name, why in zip(self.hosts, troubles, strict=True) if why and name in self._in_use
        }
        # One that has left the settings is told of only once, since it may be gone for good.
        untold = (name for name, why in self._in_use.items() if not why and name not in self.hosts)
        left |= dict.fromkeys(untold, f"{REMOVED}. Put it back there, so that they can be ended")
        if not kill:
            placed = {each.host for each in self.home.placed.values()} & self.hosts.keys()
            left = dict.fromkeys([*placed, *left], "")
        if not self._visits:
            note_hosts_in_use(self._jobs.project, left)

    async def _close_host(self, host: RemoteHost, kill: bool) -> str:
        """Returns why not all could be done there, if so."""
        troubles: list[str] = []
        try:
            async with asyncio.timeout(CLOSING):
                if kill:
                    await host.settled()
                    troubles += await asyncio.gather(
                        *(self._put_down(host, it) for it in list(host.connections))
                    )
                if (shared := host.connections.get(Address())) and shared.worker:
                    with suppress(Unreachable):
                        await host.release_leftovers(shared)
                        await shared.worker.call(Worker.tidy)
                while host.tasks:
                    await asyncio.wait(host.tasks)
                troubles.append(host.trouble)
        except TimeoutError:
            troubles.append(f"it had not finished after {CLOSING:g} s")
        except Exception as error:
            log.exception("Leaving %s failed", host.name)
            troubles.append(str(error))
        await host.close()
        return next(filter(None, troubles), "")

    async def _put_down(self, host: RemoteHost, address: Address) -> str:
        """Ends its agents and fetches their work. A container then goes. Returns why not, if so."""
        placed = (ticket for ticket, each in self.home.placed.items() if each.host == host.name)
        tickets = [ticket for ticket in placed if not address.folder or ticket == address.ticket]
        refusals: list[Refusal] = []
        try:
            worker = await host.worker(address, waits=False)
            await worker.call(Worker.end_agents, worker.meters_of(worker.metered))
        except Refusal as refusal:
            refusals, tickets = [refusal], []
        for ticket in tickets:
            try:
                await worker.fetch_transcripts(ticket)
                async with self._fetching[ticket]:
                    if ticket in worker.held:
                        await worker.fetch_work((await self.holder(ticket))[1])
                        if address.folder:
                            _, home = await self.holder(ticket)
                            await worker.release(home.held, home)
            except Refusal as refusal:
                refusals.append(refusal)
        if refusals and await self._may_hold_work(host, address):
            return str(refusals[0]).removeprefix(f"{host.name} cannot be reached: ")
        host.remove(address)
        return ""

    async def _may_hold_work(self, host: RemoteHost, address: Address) -> bool:
        """A container that has ended has none, nor has one in which no folder was ever made."""
        if not address.folder:
            return True
        placed, connection = self.home.placed.get(address.ticket or ""), host.connections.get(address)
        if not (placed and connection and placed.checkout.folder == address.folder):
            return False
        if not await blocking(Git(self._jobs.project.root).resolve, agreed_ref(placed.checkout.branch)):
            return False
        with suppress(Unreachable):
            return await blocking(host.transport.wake, connection.container)
        return True
