"""Turns a launch into files in the exchange folder and a program in a pane."""

import os
import shlex
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from ....agents.command_line import LaunchPlan, UsageOutlet, plan_launch
from ....agents.profile import Profile
from ....agents.report import report_instructions
from ....engine.agent_jobs import Launch, LaunchId
from ....errors import Refusal
from ....json_records import from_json, to_json
from ....system.git.worktree_environment import environment_of, isolated_from
from ....system.own_programs import UNPACKED, write_launcher
from ....system.sandbox.confined import ConfinedExecutor
from ....system.sandbox.confinement import NO_MORE
from ....system.shell import own_venv
from ....system.threads import blocking
from ....system.tmux import panes
from ....system.tmux.panes import Pane
from ...project.paths import Project
from ...storage.migrations import upgrade_launch
from ..agent_program import find_program
from ..agent_sandbox import agent_access, can_resume, note_home, use_real_home
from ..agent_settings import AgentSetup
from ..exchange import Exchange
from ..metering.usage_setup import set_up_usage
from ..profile_fit import for_release
from .resources import Resources


@dataclass(frozen=True)
class LaunchRecord:
    """Kept on the pane, so that another supervisor can adopt it."""

    launch: LaunchId
    command: str = ""
    conversation: str | None = None
    interactive: bool = True
    protocol: str = "terminal"
    confined: bool = False
    prompted: bool = True
    began: float = 0  # By the clock of the files in its worktree.
    began_monotonic: float = 0

    @classmethod
    def parse(cls, text: str) -> "LaunchRecord":
        return from_json(cls, text, upgrade_launch)


def group_of(launch: LaunchId) -> str:
    """Only one launch of a group runs at a time."""
    return f"{launch.role} {launch.ticket}"


PaneCommand = tuple[list[str], dict[str, str]]
Front = Callable[[Resources, Launch, LaunchRecord, list[str], dict[str, str]], PaneCommand]


async def start_pane(
    resources: Resources, job: Launch, front: Front | None = None
) -> tuple[Pane, LaunchRecord]:
    """`front` may put a program of ours in front of the agent and its sandbox."""
    launch, exchange = job.launch, Exchange(resources.project.root, job.launch)
    if (profile := resources.profiles.get(launch.agent)) is None:
        raise Refusal(
            f"There is no agent named {launch.agent}. Use one of {', '.join(sorted(resources.profiles))}."
        )
    if not exchange.worktree.is_dir():  # tmux would quietly start it in the home folder.
        missing = Refusal(f"The worktree {exchange.worktree} is missing.")
        missing.transient = True  # The next try rebuilds it.
        raise missing
    worktree, given = resources.worktree(launch, job.settings), resources.env_of(launch.agent)
    # The executor decides, and not a setting, so that no agent has its prompts off outside a sandbox.
    contained = job.settings.confined and resources.executor.is_sandbox
    confined = contained or isinstance(await blocking(worktree.sandbox.executor), ConfinedExecutor)
    if contained:
        use_real_home(worktree.place.private, profile, given)
    if not can_resume(worktree, launch.role, confined):
        if not job.prompted:
            raise Refusal(f"Its conversation began {'outside' if confined else 'in'} the sandbox.")
        job = replace(job, conversation=None)
    note_home(worktree, launch.role, confined)
    instructions = report_instructions(profile, exchange.report, job.message.outputs, confined)
    if profile.since and profile.command:
        program = find_program(resources.project.root, resources.env, profile, profile.command[0])
        profile = await blocking(for_release, profile, program, given)
    setup = await blocking(AgentSetup, profile, given, resources.project.root) if confined else None
    usage = await blocking(set_up_usage, profile, exchange.place, launch.role, given, setup)
    plan = _plan(resources, profile, job, exchange, instructions, confined, usage)
    argv = [find_program(resources.project.root, resources.env, profile, plan.argv[0]), *plan.argv[1:]]

    exchange.discard(exchange.report, exchange.taken, exchange.hooks, exchange.first_message)
    files = {exchange.prompt: job.message.text + instructions, **plan.files}
    if not job.prompted:
        del files[exchange.prompt]
    for path, text in (files | {exchange.first_message: plan.paste} if plan.paste else files).items():
        exchange.write(path, text)
    ending = instructions.strip().rpartition("\n")[2]
    record = LaunchRecord(
        launch=launch,
        command=shlex.join("<prompt>" if ending in word else word for word in argv),
        conversation=plan.conversation,
        interactive=profile.interactive,
        protocol=profile.protocol,
        confined=confined,
        prompted=job.prompted,
        began=(exchange.prompt if job.prompted else exchange.message).stat().st_mtime,
        began_monotonic=time.monotonic(),
    )
    env = environment_of(exchange.worktree, resources.project.root, given)
    env |= {
        **own_venv(exchange.worktree, env),
        **plan.env,
        **exchange.marks,
        "WAVEDECK_TICKET": launch.ticket,
        "WAVEDECK_STEP": job.step,
        "WAVEDECK_PROMPT_FILE": str(exchange.prompt),
        "WAVEDECK_HOOKS": str(exchange.hooks),
    }
    label = f"{launch.ticket} · {launch.agent}" + ("" if launch.role == "ticket" else f" as {launch.role}")
    tags = panes.Tags(launch.number, group_of(launch), label, to_json(record))
    access = NO_MORE
    if setup:
        access = await blocking(
            agent_access, profile, setup, worktree.place.private, exchange.worktree, argv[0], plan.env
        )
    executor = await blocking(worktree.sandbox.executor, access)
    assert isinstance(executor, ConfinedExecutor) or contained or not confined
    env |= access.values if contained else {}
    argv, env = await blocking(executor.command, argv, exchange.worktree, env)
    if front:
        argv, env = front(resources, job, record, argv, env)
    pane = await panes.create(
        resources.server,
        argv,
        exchange.worktree,
        env,
        tags,
        brief=not profile.interactive,
    )
    return pane, record


def _plan(
    resources: Resources,
    profile: Profile,
    job: Launch,
    exchange: Exchange,
    instructions: str,
    confined: bool,
    usage: UsageOutlet | None,
) -> LaunchPlan:
    def plan(text: str, conversation: str | None) -> LaunchPlan:
        return plan_launch(
            profile,
            role=job.launch.role,
            exchange=exchange.folder,
            folder=exchange.worktree,
            git_dir=resources.project.git_dir,
            prompt=text + instructions if job.prompted else "",
            conversation=conversation,
            allowed=resources.granted,
            wavedeck=resources.wavedeck,
            model=job.model,
            confined=confined,
            usage=usage,
        )

    whole, note = job.message.text, job.resumed_with
    if not job.prompted:
        if (woken := plan("", job.conversation)).conversation != job.conversation:
            raise Refusal(f"The settings of {profile.name} no longer say how to resume a conversation.")
        return woken
    if job.conversation:
        # It may have died before it had read its prompt.
        reminder = f"{note}\n\nThe whole of this step is set out in {exchange.prompt} ."
        resumed = plan(whole if note in ("", whole) else reminder, job.conversation)
        if resumed.conversation == job.conversation:
            return resumed
    return plan(whole if note in whole else f"{whole}\n\n{note}", None)


def with_wavedeck(env: Mapping[str, str], project: Project) -> tuple[Mapping[str, str], str]:
    """The environment with `wavedeck` on its PATH, and where that is."""
    path = os.pathsep.join(os.get_exec_path(env))
    # A folder of its own, since the one that it is installed in also holds a Python.
    ours = project.state / "bin" / "wavedeck"
    if UNPACKED:  # One that the host has may be of another version.
        write_launcher(ours)
        return {**env, "PATH": f"{ours.parent}{os.pathsep}{path}"}, str(ours)
    if found := shutil.which(
        "wavedeck", path=isolated_from(project.root, {**env, "PATH": path}).get("PATH", "")
    ):
        return {**env, "PATH": path}, found
    write_launcher(ours)
    return {**env, "PATH": f"{path}{os.pathsep}{ours.parent}"}, str(ours)
