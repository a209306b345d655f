"""Runs the gates on a commit, in scratch worktrees that are used again and again."""

import time

from ...engine.jobs import CommandResult, Gate
from ...errors import Refusal
from ...folders import GATES
from ...system.git import setup_files
from ...system.git.worktree import Worktree
from ...system.threads import blocking
from ..diagnostics.preflight import NO_CHECK
from .job_context import JobContext


async def gate(cx: JobContext, job: Gate) -> CommandResult:
    gates = cx.snapshot.world.settings.gates
    if gates.check is None:
        raise Refusal(NO_CHECK)
    if not gates.check:
        return CommandResult(True)
    if job.alone or not gates.parallel:
        for slot in list(cx.slots.values()):
            async with slot:
                pass  # A gate that was cancelled may still be ending.
    async with cx.slots[job.slot]:
        began, worktree = time.monotonic(), Worktree(cx.repo, f"{GATES}/{job.slot}")
        # Anything left by an earlier commit could make this one pass, so setup starts from nothing.
        await blocking(worktree.reset_to, job.commit)
        await blocking(setup_files.copy_in, worktree, gates.copied)
        async with cx.shell(worktree, WAVEDECK_SLOT=str(job.slot)) as shell:
            cx.gate_shells[job.slot] = shell
            try:
                failed = await shell.first_failure([*gates.setup, *gates.check])
            finally:
                del cx.gate_shells[job.slot]
    await blocking(cx.see_base)
    return CommandResult(not failed, failed or "", shell.tail, time.monotonic() - began)


async def remove_gate_worktrees(cx: JobContext) -> None:
    for folder in sorted((cx.project.root / GATES).glob("[0-9]*")):
        if not folder.name.isdigit():
            continue
        worktree = Worktree(cx.repo, f"{GATES}/{folder.name}")
        async with cx.slots[int(folder.name)]:
            if worktree.record():
                await blocking(worktree.discard)
