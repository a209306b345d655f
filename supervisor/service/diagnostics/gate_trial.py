"""Runs the gates on the base as a ticket's would be run, but with no supervisor."""

import asyncio
import os
import time

from ...errors import Refusal
from ...settings import GateSettings
from ...system import processes
from ...system.git import setup_files
from ...system.git.base_branch import BaseBranch
from ...system.git.command import Git
from ...system.git.worktree import Worktree
from ...system.shell import Shell
from ..project.config import Config

SLOT = "99"  # Above any that a running supervisor is likely to use.
TAIL_LINES = 20


def try_gates(config: Config) -> str:
    """Says that they passed, or refuses with the end of the failing command's output."""
    repo, gates = Git(config.project.root), config.settings.gates
    base = BaseBranch.find(repo, config.settings.base)
    commit, began = base.tip(), time.monotonic()
    worktree = Worktree(repo, f".worktrees/.gates/doctor-{os.getpid()}")
    try:
        worktree.reset_to(commit)
        setup_files.copy_in(worktree, gates.copied)
        failed, output = asyncio.run(_run(worktree, gates))
    finally:
        worktree.discard()
    if failed:
        tail = "".join(f"│ {line}\n" for line in output.splitlines()[-TAIL_LINES:])
        raise Refusal(
            f"`{failed}` fails on {base.name} in a fresh worktree, so no ticket would land.\n{tail}"
            "Only committed files are there. Mend `setup`, `copy` or `check` under [gates]."
        )
    return f"pass on {base.name} in a fresh worktree, in {time.monotonic() - began:.0f} s"


async def _run(worktree: Worktree, gates: GateSettings) -> tuple[str | None, str]:
    marks = {"WAVEDECK_SHELL": worktree.folder.name}
    shell = Shell(worktree.folder, {**os.environ, **marks, "WAVEDECK_SLOT": SLOT}, gates.timeout)
    try:
        return await shell.first_failure([*gates.setup, *(gates.check or ())]), shell.tail
    finally:
        shell.close()
        await processes.end((), [marks])
