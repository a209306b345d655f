"""Answers `pane` and `workplace` for a ticket that is on another host."""

from dataclasses import replace

from ....engine.agent_jobs import LaunchId
from ....engine.job_base import BaseJob, JobSettings
from ....engine.jobs import Clean
from ....engine.state import Run
from ....settings import Settings
from ...api.views import PaneView, WorkplaceView
from ...hosts.host_pool import HostPool
from ...hosts.terminal_steps import command_in_folder
from ...hosts.worker import Worker
from ...jobs.checkouts import restore_folder
from ...queries.workplace import agent_at_work, check_has_folder


async def pane_on_host(hosts: HostPool, run: Run, launch: LaunchId) -> PaneView:
    worker = await hosts.worker(
        JobSettings(host=run.host, placement=run.placement), launch.folder, waits=False
    )
    tmux, socket, pane = await worker.call(Worker.pane, launch)
    return PaneView(socket=socket, launch=launch.number, prefix=worker.prefix, tmux=tmux, pane=pane)


async def workplace_on_host(
    hosts: HostPool,
    settings: Settings,
    run: Run,
    command: list[str],
    outside: bool,
    env: dict[str, str] | None,
) -> WorkplaceView:
    """The operator's own shell stands for the host's. An empty command only asks where the folder is."""
    check_has_folder(run.id, run, True)
    job_settings = JobSettings.of(settings, confined=run.confined)
    if run.prepared and not run.job:  # A job makes it itself, and must learn that it was lost.
        there = replace(job_settings, host=run.host, placement=run.placement)
        await restore_folder(hosts.home.jobs.under(there), Clean(run.checkout, None, settings=there))
    worker, _ = await hosts.holder(run.id)
    argv, confined = command, False
    if command:
        job = BaseJob(settings=job_settings)
        given = None if command == [(env or {}).get("SHELL") or "/bin/sh"] else command
        argv, confined = await worker.do(command_in_folder, job, (run.checkout, given, outside), None)
    agent = agent_at_work(run)
    return WorkplaceView(folder="", argv=argv, env={}, confined=confined, agent=agent, prefix=worker.prefix)
