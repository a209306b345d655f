"""How a command of the operator's runs in a work folder."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from ...engine.job_base import Checkout
from ...system.git.worktree import Worktree
from ...system.git.worktree_environment import environment_of
from ...system.sandbox.confinement import Access
from ...system.shell import own_venv


def operators_command(
    worktree: Worktree, checkout: Checkout, argv: list[str], given: Mapping[str, str], *, outside: bool
) -> tuple[list[str], dict[str, str], bool]:
    """With its environment, and whether the folder has a sandbox, which it runs in unless `outside`."""
    folder = worktree.folder
    env = environment_of(folder, worktree.repo.folder, given)
    # A sandbox shows the person's own shell wherever it is installed, and nothing of an agent's.
    shell = shutil.which(argv[0], path=env.get("PATH")) if argv[:1] == [given.get("SHELL")] else None
    executor = worktree.sandbox.executor(Access(programs=(Path(shell),) if shell else ()))
    confined = executor is not worktree.confinement.local
    if confined and outside:
        worktree.sync(checkout.branch)
    env |= own_venv(folder, env)
    return (argv, env, confined) if outside else (*executor.command(argv, folder, env), confined)
