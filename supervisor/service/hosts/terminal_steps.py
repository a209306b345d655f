"""Steps on a host that prepare a command for the operator's terminal."""

import os
import shutil

from ...agents.profile import Profile
from ...engine.job_base import BaseJob, Checkout
from ...errors import Refusal
from ..api.operators_terminal import ANY_TERMINAL, become_program
from ..jobs.job_context import JobContext
from ..project.operator_command import operators_command
from ..runners.agent_login import sign_in
from .terminal_call import leave_call

TERMINAL = dict([ANY_TERMINAL.split("=")])


def command_in_folder(
    cx: JobContext, job: BaseJob, checkout: Checkout, argv: list[str] | None, outside: bool
) -> tuple[list[str], bool]:
    """With no `argv`, the host's own shell. Also returns whether the folder has a sandbox."""
    if not (worktree := cx.worktree(checkout.folder)).exists():
        raise Refusal(f"{checkout.ticket} has no work folder now.")
    env = cx.environment.values | TERMINAL
    if argv is None:  # A container names none.
        env["SHELL"] = (env["SHELL"] == "/bin/sh" and shutil.which("bash")) or env["SHELL"]
    argv, env, confined = operators_command(worktree, checkout, argv or [env["SHELL"]], env, outside=outside)
    return leave_call(cx.project.state, become_program, str(worktree.folder), argv[0], argv, env), confined


def command_to_sign_in(cx: JobContext, job: BaseJob, profile: Profile) -> list[str]:
    env = {"SSH_CONNECTION": "", **os.environ, **TERMINAL}  # No browser can call back there.
    return leave_call(cx.project.state, sign_in, profile, job.settings.sandbox, env, cx.project.root)
