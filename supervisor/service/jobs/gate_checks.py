"""One gate in its folder: the commit's files, then setup, then the checks."""

import time
from collections.abc import Callable, Mapping

from ...engine.jobs import CommandResult, Gate
from ...system.git import setup_files
from ...system.git.worktree import Worktree
from ...system.git.worktree_environment import environment_of
from ...system.sandbox.confinement import download_caches
from ...system.shell import Shell
from ...system.threads import blocking
from ...venv_step import as_written


async def run_checks(
    job: Gate, worktree: Worktree, env: Mapping[str, str], show: Callable[[Shell], None] = lambda shell: None
) -> CommandResult:
    began = time.monotonic()
    # Anything left by an earlier commit could make this one pass, so setup starts from nothing.
    await blocking(worktree.reset_to, job.commit)
    await blocking(setup_files.copy_in, worktree, job.settings.copy)
    env = {**environment_of(worktree.folder, worktree.repo.folder, env), "WAVEDECK_SLOT": str(job.slot)}
    executor = worktree.sandbox.executor(download_caches(worktree.confinement, env))
    async with executor.shell(worktree.folder, env, job.settings.timeout) as shell:
        show(shell)
        shell.distrust_present_venvs()
        failed = await shell.first_failure([*job.settings.setup, *job.checks])
    return CommandResult(not failed, as_written(failed or ""), shell.tail, time.monotonic() - began)
