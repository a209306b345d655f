"""Runs the gates on a commit, in scratch worktrees that are used again and again."""

import time
from collections.abc import Callable, Mapping

from ...engine.jobs import CommandResult, Gate
from ...folders import GATES
from ...system.git import setup_files
from ...system.git.worktree import Worktree
from ...system.shell import Shell
from ...system.threads import blocking
from .job_context import JobContext


async def gate(cx: JobContext, job: Gate) -> CommandResult:
    if not job.checks:
        return CommandResult(True)
    if job.alone or not job.settings.parallel:
        for slot in list(cx.slot_locks.values()):
            async with slot:
                pass  # A gate that was cancelled may still be ending.
    async with cx.slot_locks[job.slot]:
        try:
            result = await run_checks(
                job,
                cx.worktree(job.folder),
                cx.environment.values,
                lambda sh: cx.gate_shells.update({job.slot: sh}),
            )
        finally:
            cx.gate_shells.pop(job.slot, None)
    await blocking(cx.see_base, job)
    return result


async def run_checks(
    job: Gate, worktree: Worktree, env: Mapping[str, str], show: Callable[[Shell], None] = lambda shell: None
) -> CommandResult:
    began = time.monotonic()
    # Anything left by an earlier commit could make this one pass, so setup starts from nothing.
    await blocking(worktree.reset_to, job.commit)
    await blocking(setup_files.copy_in, worktree, job.settings.copy)
    env = {**env, "WAVEDECK_SLOT": str(job.slot)}
    async with worktree.executor.shell(worktree.folder, env, job.settings.timeout) as shell:
        show(shell)
        failed = await shell.first_failure([*job.settings.setup, *job.checks])
    return CommandResult(not failed, failed or "", shell.tail, time.monotonic() - began)


async def remove_gate_worktrees(cx: JobContext) -> None:
    for folder in sorted((cx.project.root / GATES).glob("[0-9]*")):
        if not folder.name.isdigit():
            continue
        worktree = cx.worktree(f"{GATES}/{folder.name}")
        async with cx.slot_locks[int(folder.name)]:
            if worktree.record():
                await blocking(worktree.discard)
