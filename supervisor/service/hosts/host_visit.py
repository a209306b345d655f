"""A command's own look at the hosts. It disturbs no supervisor that is using them, and leaves nothing."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from ...engine.job_base import JobSettings
from ...errors import Refusal
from ...folders import GATES
from ...system.executor import LocalExecutor
from ..jobs.gates import TRIAL
from ..jobs.job_context import JobContext
from ..project.config import Config
from ..project.environment import Environment
from ..runners.acp.acp_runner import AcpRunner
from .host_pool import HostPool
from .worker import Worker
from .worker_link import WorkerLink

FOLDER = f"{GATES}/{TRIAL}host"


@asynccontextmanager
async def visit_hosts(config: Config, names: Collection[str]) -> AsyncIterator[HostPool]:
    project, executor = config.project, LocalExecutor(config.project.tag)
    project.make_private_folders()
    jobs = JobContext(project, executor, AcpRunner(project, executor, _ignore, str), _ignore)
    jobs.environment = Environment(config.env)
    jobs.hosts = pool = HostPool(jobs, _ignore, visits=True)
    hosts = {name: host for name, host in config.settings.hosts.items() if name in names}
    with os.fdopen(os.open(project.state / "visit.lock", os.O_RDWR | os.O_CREAT, 0o600)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal("Another `doctor` or `login` is using the hosts. Try again when it ends.") from None
        pool.set_hosts(replace(config.settings, hosts=hosts), config.profiles, jobs.environment.values)
        try:
            yield pool
        finally:
            await asyncio.gather(*(_leave(pool, name) for name in hosts))


async def visited_worker(pool: HostPool, name: str) -> WorkerLink:
    """It is tried once."""
    return await pool.worker(JobSettings(host=name), FOLDER, waits=pool.hosts[name].settings.has_containers)


async def _leave(pool: HostPool, name: str) -> None:
    host = pool.hosts[name]
    for address, connection in list(host.connections.items()):
        if connection.worker and not address.folder:
            with suppress(Refusal):
                await connection.worker.call(Worker.remove_mirror)
        host.remove(address)
    while host.tasks:
        await asyncio.wait(host.tasks)
    await host.close()


def _ignore(told: object) -> None:
    pass
