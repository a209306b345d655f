"""Runs the gates on a commit, in scratch worktrees that are used again and again."""

import time

from ...engine.jobs import Gate, Verdict
from ...errors import Refusal
from ...system.git import setup_files
from ...system.git.worktree import Worktree
from ..diagnostics.preflight import NO_CHECK
from .job_context import Workshop, blocking

GATES = ".worktrees/.gates"


async def gate(shop: Workshop, job: Gate) -> Verdict:
    gates = shop.around.world.settings.gates
    if gates.check is None:
        raise Refusal(NO_CHECK)
    if not gates.check:
        return Verdict(True)
    if job.alone or not gates.parallel:
        for slot in list(shop.slots.values()):
            async with slot:
                pass  # A gate that was cancelled may still be ending.
    async with shop.slots[job.slot]:
        began, worktree = time.monotonic(), Worktree(shop.repo, f"{GATES}/{job.slot}")
        # Anything left by an earlier commit could make this one pass, so setup starts from nothing.
        await blocking(worktree.reset_to, job.commit)
        await blocking(setup_files.copy_in, worktree, gates.copied)
        async with shop.shell(worktree, WAVEDECK_SLOT=str(job.slot)) as shell:
            shop.gate_shells[job.slot] = shell
            try:
                failed = await shell.first_failure([*gates.setup, *gates.check])
            finally:
                del shop.gate_shells[job.slot]
    await blocking(shop.see_base)
    return Verdict(not failed, failed or "", shell.tail, time.monotonic() - began)


async def remove_gate_worktrees(shop: Workshop) -> None:
    for folder in sorted((shop.project.root / GATES).glob("[0-9]*")):
        if not folder.name.isdigit():
            continue
        worktree = Worktree(shop.repo, f"{GATES}/{folder.name}")
        async with shop.slots[int(folder.name)]:
            if worktree.record():
                await blocking(worktree.discard)
