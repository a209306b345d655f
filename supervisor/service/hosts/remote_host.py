"""One of the hosts: keeps a link to each of its workers, and rids it of whatever no run has."""

import asyncio
import hashlib
import logging
import os
import re
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ...engine.agent_jobs import LaunchId, Watched
from ...engine.inputs import HostSeen, Noted
from ...engine.job_base import Checkout
from ...errors import Refusal
from ...folders import GATES, REVIEWS
from ...settings import HostSettings
from ...system.git.command import Git
from ...system.hosts.transport import Transport, Unreachable
from ...system.hosts.transports import transport_for
from ...system.threads import blocking
from .mirror import HeldFolder
from .worker import Worker
from .worker_link import Home, WorkerLink
from .worker_start import WorkerStart

PAUSES = (0.2, 1, 2, 5, 5, 5, 15)  # Between tries.

log = logging.getLogger(__name__)


class Address(NamedTuple):
    """Of a container. A machine that its tickets share has the empty one."""

    folder: str = ""
    placement: int = 0

    @property
    def ticket(self) -> str | None:
        return self.folder.rpartition("/")[2] if self.folder and not self.folder.startswith(GATES) else None


class HostConnection:
    """To one machine or container. Its workers come and go."""

    def __init__(self, container: str) -> None:
        self.container = container
        self.worker: WorkerLink | None = None
        self.trouble = ""
        self.task: asyncio.Task[None] | None = None
        self.tidying = asyncio.Lock()
        self._changed = asyncio.Event()

    def set(self, worker: WorkerLink | None, trouble: str) -> None:
        self.worker, self.trouble = worker, trouble
        self._changed.set()
        self._changed = asyncio.Event()

    async def ready(self, *, waits: bool) -> WorkerLink:
        """Unless it `waits`, only for the outcome of a try that is under way."""
        while not self.worker or self.worker.link.trouble:
            if self.trouble and not (waits and self.task):
                raise Unreachable(self.trouble)
            await self._changed.wait()
        return self.worker

    async def close(self, why: str) -> None:
        if task := self.task:
            self.task = None
            task.cancel()
            self.set(None, why)
            await asyncio.wait([task])  # It may be making the container.


class RemoteHost:
    def __init__(self, name: str, settings: HostSettings, identity: str, home: Home) -> None:
        self.name, self.settings, self.identity, self._home = name, settings, identity, home
        self.connections: dict[Address, HostConnection] = {}
        self.watched: Sequence[Watched] = ()
        self.tasks: set[asyncio.Task[None]] = set()
        self._listed = asyncio.Event()  # Its containers have been, or have been tried.
        self._doubted = asyncio.Event()
        self._trouble = ""
        self._removing: set[str] = set()
        self._failing_since: dict[str, float] = {}  # By container.
        self._is_closed = False
        self._told: dict[str | None, HostSeen] = {}
        self._listing = asyncio.create_task(self._keep_listing()) if settings.has_containers else None
        if not self._listing:
            self._listed.set()
            self.connect(Address())

    @property
    def transport(self) -> Transport:
        return transport_for(
            self.settings, self.identity, self._home.jobs.project.root, self._home.supplies.env
        )

    @property
    def trouble(self) -> str:
        return self._trouble or next(filter(None, (each.trouble for each in self.connections.values())), "")

    def address(self, folder: str, placement: int) -> Address:
        return Address(folder, placement) if self.settings.has_containers else Address()

    def _container_of(self, address: Address) -> str:
        """A gate's is never used twice, since the last commit could have changed anything in it."""
        if not address.folder:
            return ""
        own = repr((self.identity, *address)).encode() if address.ticket else os.urandom(16)
        label = re.sub("[^a-z0-9]+", "-", address.folder.partition("/")[2].lower())[:30].strip("-")
        return "-".join(filter(None, ("wavedeck", label, hashlib.sha256(own).hexdigest()[:20])))

    def connect(self, address: Address) -> HostConnection:
        if address not in self.connections:
            self.connections[address] = connection = HostConnection(self._container_of(address))
            connection.task = asyncio.create_task(self._keep_connected(address, connection))
        return self.connections[address]

    async def worker(self, address: Address, *, waits: bool) -> WorkerLink:
        """Unless it `waits`, no container is made."""
        await self._listed.wait()
        if self._is_closed:
            raise Unreachable(f"The link to {self.name} was closed.")
        if not waits and address not in self.connections:
            raise Unreachable(self._trouble or "it has no container now")
        try:
            is_gate = bool(address.folder and not address.ticket)
            return await self.connect(address).ready(waits=waits and not is_gate)
        except Unreachable as error:
            raise Unreachable(f"{self.name} cannot be reached: {error}") from None

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def finished(task: asyncio.Task[None]) -> None:
            self.tasks.discard(task)
            if not task.cancelled() and (error := task.exception()) and not isinstance(error, Unreachable):
                log.error("Tidying on %s failed", self.name, exc_info=error)

        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(finished)
        return task

    def _tell(self, seen: HostSeen) -> None:
        if seen != self._told.get(seen.ticket) and (
            seen.trouble or not seen.ticket or seen.ticket in self._told
        ):
            self._told[seen.ticket] = seen
            self._home.tell(seen)
        if seen.ticket and not seen.trouble:
            self._told.pop(seen.ticket, None)

    async def open_worker(self, container: str, ticket: str | None) -> WorkerLink:
        root, host = self._home.jobs.project.root, self.settings
        name = re.sub(r"[^\w-]+", "-", root.name, flags=re.ASCII).strip("-")[:40] or "repository"
        object_format = await blocking(Git(root), "rev-parse", "--show-object-format")
        start = WorkerStart(
            self.identity, name, object_format, bool(container), tuple(host.path), bool(host.ssh)
        )
        worker = WorkerLink(self._home, self.name, ticket, contained=bool(container))
        await worker.open(self.transport, container, host.python, start)
        worker.held = {it.checkout.ticket: it for it in worker.greeting.held if self._fits(container, it)}
        return worker

    def _fits(self, container: str, held: HeldFolder) -> bool:
        """Its ticket names files here. A container holds only the folder that it is named for."""
        ticket, folder = held.checkout.ticket, held.checkout.folder
        if not re.fullmatch(r"[^./\0][^/\0]*", ticket) or folder != Checkout.of(ticket).folder:
            return False
        return not container or self._container_of(Address(folder, held.placement)) == container

    async def _keep_connected(self, address: Address, connection: HostConnection) -> None:
        tries, worker = 0, None

        def report(worker: WorkerLink | None, trouble: str) -> None:
            connection.set(worker, trouble)
            if address.ticket or not address.folder:
                can_confine = bool(worker and not worker.greeting.no_sandbox)
                self._tell(HostSeen(self.name, trouble, can_confine, address.ticket))
            if trouble:
                self._doubted.set()

        while True:
            try:
                while connection.container in self._removing:
                    await asyncio.wait(self.tasks, return_when=asyncio.FIRST_COMPLETED)
                await blocking(self.transport.start, connection.container)
                worker = await self.open_worker(connection.container, address.ticket)
                await self._end_unknown_agents(worker)
                worker.follow(self.watched_at(address))
                report(worker, "")
                self.spawn(self.release_leftovers(connection))
                began = asyncio.get_running_loop().time()
                await worker.link.ended.wait()
                tries *= asyncio.get_running_loop().time() - began < PAUSES[-1]
                if (
                    worker.link.fell_silent or tries > 2
                ):  # A worker that has only died is started again at once.
                    report(None, worker.link.trouble)
            except (Refusal, OSError) as error:
                report(None, str(error).removeprefix(f"On {self.name}: "))
            except Exception as error:
                log.exception("The link to %s failed", self.name)
                report(None, f"wavedeck met a fault of its own: {error!r}")
            finally:
                if worker:
                    worker.link.close("it was closed")
            await asyncio.sleep(PAUSES[min(tries, len(PAUSES) - 1)])
            tries += 1

    def watched_at(self, address: Address) -> list[Watched]:
        return [each for each in self.watched if self.address(each.launch.folder, each.placement) == address]

    def follow(self, watched: Sequence[Watched]) -> None:
        self.watched = watched
        shares: dict[Address, list[Watched]] = {address: [] for address in self.connections}
        for each in watched:
            shares.setdefault(self.address(each.launch.folder, each.placement), []).append(each)
        for address, share in shares.items():
            if worker := self.connect(address).worker:
                worker.follow(share)

    async def _end_unknown_agents(self, worker: WorkerLink) -> None:
        """Those that were dismissed, or whose runs were moved, while the link was cut."""

        def is_unknown(launch: LaunchId) -> bool:
            placed = self._home.placed.get(launch.ticket)
            return not (placed and placed.host == self.name and launch.number in placed.launches)

        running = list(worker.greeting.launches)
        while launch := next(filter(is_unknown, running), None):  # Another may be dismissed meanwhile.
            running.remove(launch)
            await worker.call(Worker.dismiss, launch, [])

    def is_placed(self, ticket: str | None, placement: int) -> bool:
        placed = self._home.placed.get(ticket or "")
        return bool(placed and (placed.host, placed.placement) == (self.name, placement))

    def leftovers(self, worker: WorkerLink) -> list[HeldFolder]:
        return [it for it in worker.held.values() if not self.is_placed(it.checkout.ticket, it.placement)]

    async def release_leftovers(self, connection: HostConnection) -> None:
        async with connection.tidying:
            while (worker := connection.worker) and (left := self.leftovers(worker)):
                await worker.release(left[0], None)

    def note_placed(self) -> None:
        for address, connection in list(self.connections.items()):
            if address.ticket and not self.is_placed(address.ticket, address.placement):
                self.remove(address)
            elif connection.worker and not connection.tidying.locked() and self.leftovers(connection.worker):
                self.spawn(self.release_leftovers(connection))

    def remove(self, address: Address) -> None:
        """A container. If that cannot be done now, it is found by its label later."""
        if address.folder and (connection := self.connections.pop(address, None)):
            self._removing.add(connection.container)
            self._told.pop(address.ticket, None)
            is_scratch = address.folder.startswith((GATES, REVIEWS))
            may_hold_work = not is_scratch and (not connection.worker or bool(connection.worker.held))

            async def removal() -> None:
                await connection.close("its container has been removed")
                await self._remove_container(connection.container, may_hold_work)

            self.spawn(removal())

    async def _remove_container(self, container: str, may_hold_work: bool) -> None:
        try:
            if may_hold_work and await blocking(self.transport.wake, container):
                await self._empty(container)
            await blocking(self.transport.remove, container)
        except (Refusal, OSError) as error:
            self._trouble = str(error)
            self._doubted.set()
        finally:
            self._removing.discard(container)

    async def _empty(self, container: str) -> None:
        """Work that cannot be fetched keeps its container, but not for ever, since the worker may lie."""
        try:
            worker = await self.open_worker(container, None)
        except Refusal:  # Its node is lost, or no worker can start in it.
            return
        try:
            for held in list(worker.held.values()):
                await worker.release(held, None)
        except (Refusal, OSError) as error:
            waited = time.monotonic() - self._failing_since.setdefault(container, time.monotonic())
            if waited < self._home.supplies.settings.watch.lost_after:
                raise
            self._home.tell(Noted(None, f"What was left in {container} could not be fetched. {error}"))
        finally:
            worker.link.close("it was closed")

    async def _keep_listing(self) -> None:
        while True:
            self._doubted.clear()
            try:
                known = self._known_containers()  # One that goes meanwhile may still be listed.
                self._adopt(set(await blocking(self.transport.containers)) - known)
                self._trouble = ""
            except (Refusal, OSError) as error:
                self._trouble = str(error)
            self._tell(HostSeen(self.name, self._trouble, can_confine=True))
            self._listed.set()
            await asyncio.sleep(PAUSES[3])
            if not self._trouble:
                await self._doubted.wait()

    def _known_containers(self) -> set[str]:
        return self._removing.union(each.container for each in self.connections.values())

    def _adopt(self, containers: set[str]) -> None:
        wanted = {
            self._container_of(address := Address(folder, placed.placement)): address
            for ticket, placed in self._home.placed.items()
            for folder in (placed.checkout.folder, f"{REVIEWS}/{ticket}")
            if placed.host == self.name
        }
        for container in containers - self._known_containers():
            if container in wanted:
                self.connect(wanted[container])
            else:
                self._removing.add(container)
                self.spawn(self._remove_container(container, may_hold_work=True))

    async def settled(self) -> None:
        """Once it is known what can be reached."""
        await self._listed.wait()
        for connection in list(self.connections.values()):
            with suppress(Unreachable):
                await connection.ready(waits=False)

    async def close(self) -> None:
        self._is_closed = True
        self._listed.set()  # Jobs may be waiting for the first listing.
        if self._listing:
            self._listing.cancel()
        await asyncio.gather(*(each.close("the link was closed") for each in self.connections.values()))
