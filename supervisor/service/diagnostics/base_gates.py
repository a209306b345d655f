"""Runs the gates on the base as a ticket's would be run, but as no job of the engine's."""

import asyncio
import os
import signal
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import TypeVar

from ...engine.job_base import JobSettings
from ...engine.jobs import CommandResult, Gate
from ...errors import Refusal
from ...folders import GATES
from ...system.executor import LocalExecutor
from ...system.git.base_branch import BaseBranch
from ...system.git.command import Git
from ...system.git.worktree import Worktree
from ...system.sandbox.confinement import HostRefusal
from ...system.threads import blocking
from ..jobs.gate_checks import run_checks
from ..jobs.gates import TRIAL
from ..project.config import Config
from ..project.environment import Environment
from ..project.sandboxing import confinement_for
from ..project.secrets import Secrets

SLOT = 99  # Above any that a running supervisor is likely to use.
TAIL_LINES = 20

T = TypeVar("T")


class BaseGates(AbstractAsyncContextManager["BaseGates"]):
    """On leaving, its worktree is removed."""

    def __init__(self, config: Config, executor: LocalExecutor | None = None) -> None:
        """Blocks."""
        self.project, self.env = config.project, Environment(config.env).values
        self._base = BaseBranch.find(Git(config.project.root), config.settings.base)
        self.settings = JobSettings.of(replace(config.settings, base=self._base.name))
        self.commit, self._name = self._base.tip(), f"{TRIAL}{os.getpid()}"
        self._executor = executor or LocalExecutor(self._name)
        self.refusals: list[HostRefusal] = []

    def worktree(self, settings: JobSettings) -> Worktree:
        confinement = confinement_for(self.project, self._executor, settings)
        return Worktree(self._base.repo, f"{GATES}/{self._name}", confinement, refused=self.refusals.append)

    async def run(self, settings: JobSettings) -> CommandResult:
        worktree = await blocking(self.worktree, settings)
        return await run_checks(
            self.job(settings, worktree.place.name), worktree, self.env, saves_setup=False
        )

    def job(self, settings: JobSettings, folder: str) -> Gate:
        return Gate(self.commit, settings.checks, folder, SLOT, True, "base", settings=settings)

    async def __aexit__(self, *exception: object) -> None:
        await blocking(lambda: self.worktree(self.settings).discard())

    def masked(self, text: str) -> str:
        """Blocks."""
        (secrets := Secrets()).learn(self.env)
        secrets.learn_files(self.project.root, self.settings.copy)
        secrets.learn_files(self.project.root, (".env", ".env.*"), into_folders=False)
        return secrets.mask(text)

    def quoted(self, result: CommandResult) -> str:
        return "\n".join(f"│ {line}" for line in self.masked(result.tail).splitlines()[-TAIL_LINES:])

    def judged(self, result: CommandResult, where: str = "") -> str:
        """Says that they passed, or refuses with the end of the failing command's output."""
        if not result.passed:
            raise Refusal(
                f"`{self.masked(result.command)}` fails on {self._base.name} in a fresh worktree, "
                f"so no ticket would land.\n{self.quoted(result)}\n"
                "Only committed files are there. Mend `setup`, `copy` or `check` under [gates]."
            )
        return f"pass on {self._base.name} in a fresh worktree{where}, in {result.seconds:.0f} s"


def in_foreground(work: Coroutine[None, None, T]) -> T:
    """For a command. Whatever signal ends it, and however often that comes, the work first tidies up."""

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}

    async def guarded() -> T:
        task = asyncio.create_task(work)
        for number, handler in handlers.items():
            if handler != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(
                    number, lambda: task.cancelling() or task.cancel()
                )
        return await task

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    finally:  # The loop leaves the default ones.
        for number, handler in handlers.items():
            signal.signal(number, handler)
