"""Which function does each job, what it must wait for, and how a fault becomes a result."""

import inspect
import traceback
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from typing import Any

from ...engine.agent_jobs import Answer, Answered, Deliver, Delivered, Dismiss
from ...engine.jobs import Failed, Job, Obstacle, Result, Start, Verdict, WriteStatus
from ...errors import Refusal
from . import checkouts, gates, hand_in, land, publish, tracker_writes, upstream
from .job_context import Workshop, blocking


async def _deliver(shop: Workshop, job: Deliver) -> Delivered:
    return await shop.crew.deliver(job)


async def _answer(shop: Workshop, job: Answer) -> Answered:
    return await shop.crew.answer(job)


# A plain function blocks, and is run in a thread.
PERFORMERS: dict[str, Callable[[Workshop, Any], Any]] = {
    "inspect": checkouts.inspect,
    "prepare": checkouts.prepare,
    "start": checkouts.start,
    "deliver": _deliver,
    "answer": _answer,
    "dismiss": checkouts.dismiss,
    "command": checkouts.run_command,
    "clean": checkouts.clean,
    "hand-in": hand_in.hand_in,
    "update": hand_in.update,
    "gate": gates.gate,
    "build": land.build,
    "land": land.land,
    "probe": land.probe,
    "sync": upstream.sync,
    "pull": upstream.pull,
    "publish": publish.publish,
    "read-pr": publish.read,
    "merge-pr": publish.merge,
    "write-status": tracker_writes.write_status,
}


def _turn(shop: Workshop, job: Job) -> AbstractAsyncContextManager[object]:
    """Jobs on one ticket's worktree and agents run in the order that they were asked for."""
    if isinstance(job, Deliver | Answer | Dismiss):
        return shop.turns[job.seat.ticket]
    if isinstance(job, WriteStatus):
        return shop.turns["status of", job.ticket]
    return shop.turns[job.site.ticket] if hasattr(job, "site") else nullcontext()


async def perform(shop: Workshop, job: Job) -> Result:
    performer = PERFORMERS[job.do]
    result: Result
    try:
        async with _turn(shop, job):
            if inspect.iscoroutinefunction(performer):
                result = await performer(shop, job)
            else:
                result = await blocking(performer, shop, job)
    except Refusal as refusal:
        result = Failed(str(refusal), refusal.passing)
    except OSError as error:
        result = Failed(f"Could not {job.do}: {error}", passing=not isinstance(job, Start))
    except Exception as error:
        traceback.print_exc()
        log = shop.project.state / "supervisor.log"
        result = Failed(f"wavedeck met a fault of its own in the job {job.do}: {error!r}. See {log}.")
    redact = shop.around.environment.redact
    if isinstance(result, Verdict):
        return replace(result, tail=redact(result.tail))
    return replace(result, reason=redact(result.reason)) if isinstance(result, Failed | Obstacle) else result
