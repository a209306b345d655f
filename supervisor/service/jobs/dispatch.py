"""Which function does each job, what it must wait for, and how a fault becomes a result."""

import inspect
import traceback
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from typing import Any

from ...engine.agent_jobs import Answer, Answered, Deliver, Delivered, Dismiss, Launch
from ...engine.jobs import CommandResult, Failed, Job, Obstacle, Result, WriteStatus
from ...errors import Refusal
from ...system.threads import blocking
from . import checkouts, gates, hand_in, land, publish, set_aside, tracker_writes, upstream
from .job_context import JobContext


async def _deliver(cx: JobContext, job: Deliver) -> Delivered:
    return await cx.runner.deliver(job)


async def _answer(cx: JobContext, job: Answer) -> Answered:
    return await cx.runner.answer(job)


# A plain function blocks, and is run in a thread.
JOB_FUNCTIONS: dict[str, Callable[[JobContext, Any], Any]] = {
    "inspect": checkouts.inspect,
    "prepare": checkouts.prepare,
    "launch": checkouts.launch_in_checkout,
    "deliver": _deliver,
    "answer": _answer,
    "dismiss": checkouts.dismiss,
    "command": checkouts.run_command,
    "clean": checkouts.clean_checkout,
    "hand-in": hand_in.hand_in,
    "update": hand_in.update,
    "set-aside": set_aside.set_aside,
    "gate": gates.gate,
    "build": land.build,
    "land": land.land,
    "probe": land.probe,
    "sync": upstream.sync,
    "pull": upstream.pull,
    "publish": publish.publish,
    "read-pr": publish.read_pull_request,
    "merge-pr": publish.merge_pull_request,
    "write-status": tracker_writes.write_status,
}


def _lock(cx: JobContext, job: Job) -> AbstractAsyncContextManager[object]:
    """Jobs on one ticket's worktree and agents run in the order that they were asked for."""
    if isinstance(job, Deliver | Answer | Dismiss):
        return cx.ticket_locks[job.launch.ticket]
    if isinstance(job, WriteStatus):
        return cx.ticket_locks["status of", job.ticket]
    checkout = None if job.do == "build" else getattr(job, "checkout", None)
    return cx.ticket_locks[checkout.ticket] if checkout else nullcontext()


async def run_job(cx: JobContext, job: Job) -> Result:
    function = JOB_FUNCTIONS[job.do]
    result: Result
    try:
        async with _lock(cx, job):
            if inspect.iscoroutinefunction(function):
                result = await function(cx, job)
            else:
                result = await blocking(function, cx, job)
    except Refusal as refusal:
        result = Failed(str(refusal), refusal.transient)
    except OSError as error:
        result = Failed(f"Could not {job.do}: {error}", transient=not isinstance(job, Launch))
    except Exception as error:
        traceback.print_exc()
        log = cx.project.log
        result = Failed(f"wavedeck met a fault of its own in the job {job.do}: {error!r}. See {log}.")
    redact = cx.environment.redact
    if isinstance(result, CommandResult):
        return replace(result, tail=redact(result.tail))
    return replace(result, reason=redact(result.reason)) if isinstance(result, Failed | Obstacle) else result
