"""Runs the gates on a commit, in scratch worktrees that are used again and again."""

import os

from ...engine.jobs import CommandResult, Gate
from ...folders import GATES
from ...system.git import places
from ...system.threads import blocking
from ...system.trees import names_in
from .gate_checks import run_checks
from .job_context import JobContext

TRIAL = "doctor-"  # And the pid of the command that tries the gates.


async def gate(cx: JobContext, job: Gate) -> CommandResult:
    if not job.checks:
        return CommandResult(True)
    if job.alone or not job.settings.parallel:
        for slot in list(cx.slot_locks.values()):
            async with slot:
                pass  # A gate that was cancelled may still be ending.
    async with cx.slot_locks[job.slot]:
        try:
            result = await cx.at_folder(_check, job, commits=[job.commit])
        finally:
            if job.settings.host:
                await cx.hosts.discard(job.settings, job.folder)
    await blocking(cx.see_base, job)
    return result


async def _check(cx: JobContext, job: Gate) -> CommandResult:
    try:
        return await run_checks(
            job,
            cx.worktree(job.folder),
            cx.environment.values,
            lambda sh: cx.gate_shells.update({job.slot: sh}),
        )
    finally:
        cx.gate_shells.pop(job.slot, None)


async def remove_gate_worktrees(cx: JobContext) -> None:
    """With nothing else to do, this is also the time to put back the links of tickets that wait."""
    inside = [f"{GATES}/{name}" for name in names_in(cx.project.root / GATES)]
    for folder in [*places.noted_names(cx.project.git_dir), *inside]:
        worktree, name = cx.worktree(folder), folder.removeprefix(f"{GATES}/")
        if name.isdecimal():
            async with cx.slot_locks[int(name)]:
                await blocking(worktree.discard)
        elif name.startswith(TRIAL) and _has_ended(name.removeprefix(TRIAL)):
            await blocking(worktree.discard)
        elif not worktree.place.is_scratch and await blocking(worktree.exists):
            worktree.place.put_link()


def _has_ended(pid: str) -> bool:
    try:
        os.getpgid(int(pid))
    except (OSError, ValueError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False
