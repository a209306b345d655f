"""Runs the gates on the base as a ticket's would be run, but with no supervisor."""

import asyncio
import os

from ...engine.job_base import JobSettings
from ...engine.jobs import Gate
from ...errors import Refusal
from ...folders import GATES
from ...system.executor import LocalExecutor
from ...system.git.base_branch import BaseBranch
from ...system.git.command import Git
from ...system.git.worktree import Worktree
from ..jobs.gates import TRIAL, run_checks
from ..project.config import Config
from ..project.environment import Environment
from ..project.sandboxing import confinement_for
from ..project.secrets import Secrets

SLOT = 99  # Above any that a running supervisor is likely to use.
TAIL_LINES = 20


def try_gates(config: Config) -> str:
    """Says that they passed, or refuses with the end of the failing command's output."""
    repo, settings, name = Git(config.project.root), config.settings, f"{TRIAL}{os.getpid()}"
    base, checks = BaseBranch.find(repo, settings.base), tuple(settings.gates.check or ())
    job = Gate(base.tip(), checks, f"{GATES}/{name}", SLOT, True, "base", settings=JobSettings.of(settings))
    worktree = Worktree(repo, job.folder, confinement_for(config.project, LocalExecutor(name), job.settings))
    try:
        result = asyncio.run(run_checks(job, worktree, Environment(os.environ).values))
    finally:
        worktree.discard()
    if not result.passed:
        (secrets := Secrets()).learn(os.environ)
        secrets.learn_files(config.project.root, settings.gates.copied)
        tail = "".join(f"│ {line}\n" for line in secrets.mask(result.tail).splitlines()[-TAIL_LINES:])
        raise Refusal(
            f"`{result.command}` fails on {base.name} in a fresh worktree, so no ticket would land.\n{tail}"
            "Only committed files are there. Mend `setup`, `copy` or `check` under [gates]."
        )
    return f"pass on {base.name} in a fresh worktree, in {result.seconds:.0f} s"
