"""Things that happen at once on the supervisor's side of its hosts."""

import asyncio
import threading
from types import SimpleNamespace

from wavedeck.supervisor.engine.job_base import BaseJob, Checkout, JobSettings, Placed
from wavedeck.supervisor.service.hosts.commit_transfer import CommitTransfer
from wavedeck.supervisor.service.hosts.host_pool import HostPool
from wavedeck.supervisor.service.hosts.mirror import BranchAtHome, HeldFolder, WorkOnHost
from wavedeck.supervisor.service.hosts.remote_host import Address, HostConnection, RemoteHost
from wavedeck.supervisor.service.jobs.job_context import JobContext
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.settings import HostSettings
from wavedeck.supervisor.system.threads import ThreadPool, blocking

CHECKOUT = Checkout.of("T-1")
ADDRESS = Address(CHECKOUT.folder, 7)


def pool_of(repo):
    (project := Project.find(repo.root)).make_private_folders()
    pool = HostPool(JobContext(project, None, None, print), lambda told: None)
    pool.note_placed([Placed(CHECKOUT, "box", 7, ())])
    return pool


async def test_jobs_that_wait_for_a_host_leave_it_the_threads_that_it_needs(repo):
    async def do(*_):
        return await asyncio.wait_for(asyncio.to_thread(str, "done"), 5)

    asyncio.get_running_loop().set_default_executor(ThreadPool(1))
    jobs, job = pool_of(repo).home.jobs, BaseJob(settings=JobSettings(host="box"))
    jobs.hosts = SimpleNamespace(do=do)
    assert await jobs.under(job.settings).call(lambda cx: cx.at_folder_blocking(print, job)) == "done"


async def test_a_container_that_goes_while_they_are_listed_is_not_made_again(repo, monkeypatch):
    removed, settings = threading.Event(), HostSettings.validate({"container": {"image": "box"}})
    engine = SimpleNamespace(containers=lambda: removed.wait(5) and [name], remove=lambda _: None)
    monkeypatch.setattr(RemoteHost, "transport", engine)
    host = RemoteHost("box", settings, "identity", pool_of(repo).home)
    host.connections[ADDRESS] = connection = HostConnection(name := host._container_of(ADDRESS))
    connection.worker = SimpleNamespace(held={})
    await blocking(int)  # The listing has begun.
    host.remove(ADDRESS)
    await asyncio.wait(host.tasks)
    removed.set()
    await host._listed.wait()
    made = list(host.connections)
    await host.close()
    assert not made


async def test_down_does_not_fetch_a_tickets_work_beside_the_fetch_at_its_turns_end(repo):
    pool, held = pool_of(repo), HeldFolder(CHECKOUT, 7)
    commits = CommitTransfer(pool.home.jobs.project, None, print)
    repo.git("branch", "t-1")
    work = WorkOnHost(repo.git("commit-tree", "-p", "HEAD", "-m", "Work", "HEAD^{tree}"), None)

    async def nothing(*_, **__):
        pass

    async def holder(_):
        return worker, BranchAtHome(held, repo.git("rev-parse", "t-1"), None, None)

    async def reach(*_, **__):
        return worker

    worker = SimpleNamespace(held={"T-1": held}, call=nothing, fetch_transcripts=nothing, meters_of=list)
    worker.metered, worker.fetch_work = (), lambda home: blocking(commits.take, home, work)
    pool.holder, host = holder, SimpleNamespace(name="box", worker=reach, remove=id)
    assert await asyncio.gather(pool.fetch_work("T-1"), pool._put_down(host, Address())) == [None, ""]
