"""One gate in its folder: the commit's files, then setup or its saved result, then the checks."""

import time
from collections.abc import Callable, Mapping

from ...engine.jobs import CommandResult, Gate
from ...system.git import setup_files
from ...system.git.worktree import Worktree
from ...system.git.worktree_environment import environment_of
from ...system.sandbox.confinement import download_caches
from ...system.saved_files import NotRestorable
from ...system.shell import Shell
from ...system.shortage import is_shortage
from ...system.threads import blocking
from ...venv_step import as_written
from .setup_reuse.local_builds import touch_manifests
from .setup_reuse.saved_setup import SavedSetup
from .setup_reuse.setup_key import setup_key_of
from .setup_reuse.setup_plan import SetupPlan, plan_setup


async def run_checks(
    job: Gate,
    worktree: Worktree,
    env: Mapping[str, str],
    show: Callable[[Shell], None] = lambda shell: None,
    *,
    saves_setup: bool = True,
) -> CommandResult:
    began, saved = time.monotonic(), await blocking(SavedSetup, worktree)

    async def attempt() -> CommandResult:
        await blocking(saved.set_aside)
        await blocking(worktree.reset_to, job.commit)
        copied = await blocking(setup_files.copy_in, worktree, job.settings.copy)
        own = {**environment_of(worktree.folder, worktree.repo.folder, env), "WAVEDECK_SLOT": str(job.slot)}
        plan = await blocking(plan_setup, job.settings, worktree.folder, worktree.repo, job.commit, own)
        key = (
            await blocking(setup_key_of, plan, job.settings, worktree, own, copied)
            if saves_setup and plan.saved
            else ""
        )
        reused = await blocking(saved.fits, key, job.commit, plan.inputs)
        await blocking(touch_manifests, worktree, is_installed=reused)
        executor = worktree.sandbox.executor(download_caches(worktree.confinement, own))
        async with executor.shell(worktree.folder, own, job.settings.timeout) as shell:
            show(shell)
            shell.distrust_present_venvs()
            failed = await (
                _restore(saved, plan, shell) if reused else _set_up(saved, plan, shell, key, job.commit)
            )
            failed = failed or await shell.first_failure([*plan.rest, *job.checks])
        return CommandResult(
            not failed, as_written(failed or ""), shell.tail, time.monotonic() - began, reused
        )

    if job.alone:  # A failure is being confirmed, and a saved setup may have been its cause.
        await blocking(saved.forget)
    try:
        return await attempt()
    except Exception as error:
        if not (isinstance(error, NotRestorable) or is_shortage(error)):
            raise
    await blocking(saved.forget)  # Which also makes room.
    return await attempt()


async def _restore(saved: SavedSetup, plan: SetupPlan, shell: Shell) -> str | None:
    await blocking(saved.restore)
    failed = await shell.first_failure(plan.after_restoring)
    return failed and plan.after_restoring[failed]


async def _set_up(saved: SavedSetup, plan: SetupPlan, shell: Shell, key: str, commit: str) -> str | None:
    await blocking(saved.begin if key else saved.forget)
    failed = await shell.first_failure(plan.saved)
    # The checks may need a server that setup has started, and no copy holds that.
    if key and not failed and not await blocking(shell.has_background):
        await shell.first_failure(plan.before_saving)
        await blocking(saved.save, key, commit, plan)
    return failed
