"""Which function does each job, what it must wait for, and how a fault becomes a result."""

import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ...engine.agent_jobs import Answer, Answered, CheckIdle, Deliver, Delivered, Dismiss, IdleChecked, Launch
from ...engine.jobs import (
    Build,
    CommandResult,
    Failed,
    Gate,
    HandIn,
    Job,
    Prepare,
    Publish,
    Result,
    RunCommand,
    WriteStatus,
)
from ...errors import Refusal
from ...system.git.hooks_path import may_have_hook
from ...system.sandbox.availability import trouble
from ...system.shortage import is_full, is_shortage
from ...system.threads import blocking
from . import checkouts, gates, hand_in, land, publish, set_aside, tracker_writes, upstream
from .job_context import JobContext


class FailedOnHost(Refusal):
    def __init__(self, failed: Failed) -> None:
        super().__init__(failed.reason)
        self.failed, self.transient = failed, failed.transient


async def _deliver(cx: JobContext, job: Deliver) -> Delivered:
    return await cx.runner.deliver(job)


async def _check_idle(cx: JobContext, job: CheckIdle) -> IdleChecked:
    return await cx.runner.check_idle(job)


async def _answer(cx: JobContext, job: Answer) -> Answered:
    if (text := cx.secrets.as_typed(job.launch.ticket, job.text)) is None:
        raise Refusal("The answer held a secret, which is not kept over a restart. Answer again.")
    return await cx.runner.answer(replace(job, text=text))


async def _command(cx: JobContext, job: RunCommand) -> CommandResult:
    """It gets the operator's inputs as they were given. A fixer's fault is ours, and stays masked."""
    env = dict(job.env)
    for name in env:
        if name.startswith("WAVEDECK_INPUT_"):
            typed = cx.secrets.as_typed(job.checkout.ticket, env[name])
            if typed is None and name != "WAVEDECK_INPUT_FAULT":
                raise Refusal(
                    f"${name} held a secret, which is not kept over a restart. "
                    "Give the same `wavedeck workflow` command again, and retry."
                )
            env[name] = typed or env[name]
    return await cx.at_folder(checkouts.run_command, replace(job, env=env), how="commits")


async def _with_hooks(function: Callable[..., Any], cx: JobContext, job: Build | Publish) -> Any:
    """They run in the ticket's folder, which its host may no longer have."""
    for hook in ("commit-msg", "pre-push") if job.settings.host else ():
        if await blocking(may_have_hook, cx.project.root, hook):
            await checkouts.restore_folder(cx, job)
    return await cx.call(function, job)


# A plain function blocks, and is run in a thread.
JOB_FUNCTIONS: dict[str, Callable[[JobContext, Any], Any]] = {
    "inspect": checkouts.inspect,
    "prepare": checkouts.prepare,
    "launch": checkouts.launch_in_checkout,
    "deliver": _deliver,
    "answer": _answer,
    "check-idle": _check_idle,
    "dismiss": checkouts.dismiss,
    "command": _command,
    "clean": checkouts.clean_checkout,
    "hand-in": hand_in.hand_in_work,
    "update": hand_in.update,
    "set-aside": set_aside.set_aside,
    "keep-work": set_aside.keep_work,
    "close-pr": publish.close_pull_request,
    "gate": gates.gate,
    "build": partial(_with_hooks, land.build),
    "land": land.land,
    "probe": land.probe,
    "sync": upstream.sync,
    "pull": upstream.pull,
    "publish": partial(_with_hooks, publish.publish),
    "read-pr": publish.read_pull_request,
    "merge-pr": publish.merge_pull_request,
    "write-status": tracker_writes.write_status,
}


def _lock(cx: JobContext, job: Job) -> AbstractAsyncContextManager[object]:
    """Jobs on one ticket's worktree and agents run in the order that they were asked for."""
    if isinstance(job, Deliver | Answer | Dismiss):
        return cx.ticket_locks[job.launch.ticket]
    if isinstance(job, WriteStatus):
        return cx.ticket_locks["the statuses",]  # A tracker may refuse to close an epic before its tickets.
    checkout = None if job.do == "build" else getattr(job, "checkout", None)
    return cx.ticket_locks[checkout.ticket] if checkout else nullcontext()


def _lacks_room(cx: JobContext, job: Job) -> bool:
    """The repository and the job's worktree may be on different disks."""
    folders = [cx.project.git_dir]
    with suppress(Refusal, OSError):
        if name := getattr(getattr(job, "checkout", job), "folder", None):
            folder = cx.worktree(name).folder
            folders.append(next(path for path in (folder, *folder.parents) if path.exists()))
    return any(map(is_full, folders))


async def _as_failure(cx: JobContext, job: Job, error: Exception) -> Failed:
    reason = (
        str(error) if isinstance(error, Refusal) else f"Could not {job.do}: {str(error) or 'out of memory'}"
    )
    if is_shortage(error) or (isinstance(error, Refusal) and _lacks_room(cx, job)):
        return Failed(reason, transient=True, shortage=True)
    if isinstance(error, Refusal):
        with suppress(Refusal, OSError):
            if isinstance(job, Gate) and not await blocking(cx.repo.is_whole, job.commit):
                return Failed(f"The commit {job.commit[:7]} is no longer in the repository", commit_lost=True)
        return Failed(reason, error.transient, retry_after=error.retry_after)
    if isinstance(error, OSError):
        return Failed(reason, transient=not isinstance(job, Launch))
    logging.getLogger(__name__).error("The job %s failed", job.do, exc_info=error)
    return Failed(f"wavedeck met a fault of its own in the job {job.do}: {error!r}. See {cx.project.log}.")


async def run_job(cx: JobContext, job: Job) -> Result:
    async with _lock(cx, job):
        result: Result = await attempt(cx.under(job.settings), JOB_FUNCTIONS[job.do], job)
    if cx.meters and isinstance(job, HandIn):  # So that what follows knows what the turn cost.
        await cx.meters.catch_up()
    return result


async def attempt(cx: JobContext, function: Callable[..., Any], job: Job, *args: Any) -> Any:
    """What it returns, or `Failed`. A worker does each step so, and so judges its own disk and sandbox."""
    try:
        if job.settings.copy and isinstance(job, Prepare | Launch | Gate | RunCommand):
            await blocking(cx.secrets.learn_files, cx.project.root, job.settings.copy)
        result = await cx.call(function, job, *args)
    except FailedOnHost as error:
        return error.failed
    except Exception as error:
        result = await _as_failure(cx, job, error)
    if job.settings.host:
        return result
    failed_gate = isinstance(job, Gate) and isinstance(result, CommandResult) and not result.passed
    if failed_gate and _lacks_room(cx, job):  # Then the commit is not to blame.
        result = Failed("The checks failed while the disk was full", transient=True, shortage=True)
    failed = isinstance(result, Failed) or (isinstance(result, CommandResult) and not result.passed)
    suspect = failed and cx.confinement.on and not getattr(result, "shortage", False)
    if suspect and (why := await blocking(trouble)):  # Then neither the agent nor the commit is to blame.
        result = Failed(why)
    return result
