"""What a host lacks. It runs there, in the worker."""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...agents.profile import Profile
from ...engine.job_base import BaseJob
from ...engine.jobs import CommandResult, Gate
from ...errors import Refusal
from ...settings import GateSettings
from ...system.threads import blocking
from ...venv_step import STEP
from ..hosts.host_store import NO_LFS
from ..jobs.gate_checks import run_checks
from ..jobs.job_context import JobContext
from ..runners.acp.client_command import require_sdk
from ..runners.agent_program import find_program
from ..runners.agent_settings import AgentSetup
from .agent_credentials import credential_faults
from .agent_releases import release_findings
from .missing_tools import missing_tools
from .remarks import Remark


@dataclass(frozen=True)
class HostNeeds:
    name: str
    agents: list[tuple[Profile, Mapping[str, str]]]  # Each with the keys that it is sent.
    gates: GateSettings
    modules: set[str]  # The project's own.
    manager: str | None  # Of its Python packages.
    uses_lfs: bool


def examine_host(cx: JobContext, job: BaseJob, needs: HostNeeds) -> list[Remark]:
    root, env = cx.project.root, cx.environment.values
    found: list[Remark] = [*missing_tools(needs.gates, root, env, needs.modules)]
    if needs.manager and not shutil.which(needs.manager):
        found.append(
            ("fault", f"{needs.manager} is not on PATH, and `{STEP}` installs this project with it.")
        )
    if needs.uses_lfs and not shutil.which("git-lfs"):
        found.append(("fault", NO_LFS))
    for profile, keys in needs.agents:
        try:
            found += _examine_agent(cx, job, needs.name, profile, {**env, **keys})
        except Refusal as refusal:
            found.append(("fault", str(refusal)))
    return found


def _examine_agent(
    cx: JobContext, job: BaseJob, host: str, profile: Profile, env: Mapping[str, str]
) -> Iterator[Remark]:
    root, keys = cx.project.root, profile.sandbox.keys
    yield from release_findings(cx.project, profile, find_program(root, env, profile, profile.command[0]))
    if profile.protocol == "acp":
        require_sdk(profile.name)
    if not job.settings.confined:
        if profile.never_asks:
            yield "fault", profile.never_asks
    elif not cx.executor.is_sandbox:
        faults = credential_faults(profile, env, root, job.settings.sandbox, f" --host {host}")
        yield from (("fault", fault) for fault in faults)
    elif keys and not AgentSetup(profile, env, root).has_key:
        yield "warning", f"{profile.name} has no key, unless the image has its login. Set {keys[0]} here."


async def try_gates(cx: JobContext, job: Gate) -> CommandResult:
    worktree = cx.worktree(job.folder)
    try:
        return await run_checks(job, worktree, cx.environment.values, saves_setup=False)
    finally:
        await blocking(worktree.discard)
