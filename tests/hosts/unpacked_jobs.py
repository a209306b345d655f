"""Run by `python -IS`: does the pickled jobs on stdin, with only the code in a folder."""

import asyncio
import os
import pickle
import sys
from importlib import import_module
from pathlib import Path

sys.path.insert(0, sys.argv[1])

from wavedeck.supervisor.engine.agent_jobs import Launch, Launched, Reported, Watched
from wavedeck.supervisor.service.jobs.dispatch import run_job
from wavedeck.supervisor.service.jobs.job_context import JobContext
from wavedeck.supervisor.service.project.environment import Environment
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.runners.acp.acp_runner import AcpRunner
from wavedeck.supervisor.system.executor import LocalExecutor

for name in ("api.remains", "queries.workplace", "runners.metering.meter"):
    import_module(f"wavedeck.supervisor.service.{name}")


async def do(settings, profiles, tickets, jobs):
    project, told = Project.find(Path.cwd()), asyncio.Queue()
    project.make_private_folders()
    executor = LocalExecutor(project.tag, project.state)
    runner = AcpRunner(project, executor, told.put_nowait)
    runner.configure(settings, profiles, dict(os.environ))
    cx = JobContext(project, executor, runner, told.put_nowait)
    cx.tickets, cx.environment = tickets, Environment(dict(os.environ))
    try:
        for job in jobs:
            result = await run_job(cx, job)
            if isinstance(job, Launch) and isinstance(result, Launched):
                runner.follow([Watched(job.launch, report_due=True)])
                while not isinstance(result := await asyncio.wait_for(told.get(), 60), Reported):
                    print(result, file=sys.stderr)
            yield result
    finally:
        await runner.close(kill=True)


async def main():
    pickle.dump([result async for result in do(*pickle.load(sys.stdin.buffer))], sys.stdout.buffer)


asyncio.run(main())
