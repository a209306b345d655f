"""What all the agents of one repository share."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from ....agents.allowlist import allowed_commands, uncovered_parts
from ....agents.command_patterns import describe_allowed, pattern_for
from ....agents.hooks import HookEvent
from ....agents.profile import Profile
from ....agents.reading_commands import ShellPlace
from ....agents.states import Unallowed
from ....engine.agent_jobs import AgentSeen, LaunchId, Reported
from ....engine.inputs import Noted
from ....engine.job_base import JobSettings
from ....errors import Refusal
from ....settings import Settings
from ....system.executor import LocalExecutor
from ....system.git.command import Git
from ....system.git.worktree import Worktree
from ....system.sandbox.confinement import HostRefusal
from ....system.sandbox.spec import Endpoint
from ....system.tmux.private_server import TmuxServer
from ....system.tmux.syntax import TmuxError
from ...project.checkout_state import written_at
from ...project.granted_commands import always_file, chosen_patterns, granted_patterns
from ...project.paths import Project
from ...project.sandboxing import confinement_for
from ..agent_settings import fits

ASLEEP_AFTER = 10.0

log = logging.getLogger(__name__)
T = TypeVar("T")


class WakingClock:
    """Leaves out a long gap between two readings, in which this process or the whole machine stood still."""

    def __init__(self, source: Callable[[], float] = time.monotonic) -> None:
        self._source = source
        self._last = source()
        self._slept = 0.0

    def __call__(self) -> float:
        now = self._source()
        if now - self._last > ASLEEP_AFTER:
            self._slept += now - self._last
        self._last = now
        return now - self._slept


def _judge(
    role: str, granted: list[str], wavedeck: str, worktree: Path, request: HookEvent | None
) -> Unallowed | None:
    if not (request and request.command):
        return Unallowed(why_none="no hook of the agent has named a command that the dialog asks to run")
    place = None if "\0" in request.folder else ShellPlace.at(worktree, request.folder)
    parts = uncovered_parts(request.command, allowed_commands(role, granted, wavedeck), place)
    if parts is None:
        return Unallowed(why_none="it has a variable, a substitution, a subshell, or output to a file")
    try:
        return Unallowed(patterns=tuple(dict.fromkeys(map(pattern_for, parts)))) if parts else None
    except Refusal as why:
        return Unallowed(why_none=str(why))


@dataclass
class Resources:
    project: Project
    server: TmuxServer
    executor: LocalExecutor
    tell: Callable[[AgentSeen | Reported | Noted], None]
    settings: Settings = field(default_factory=Settings)
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    # By agent, what it alone is given: on another host, the keys that were sent for it.
    keys: dict[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    wavedeck: str = "wavedeck"
    clock: WakingClock = field(default_factory=WakingClock)
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)
    misfits: set[str] = field(default_factory=set)  # The profiles that have been said not to fit.
    _refused: set[tuple[str, str, int]] = field(default_factory=set)

    @property
    def granted(self) -> list[str]:
        """The commands that every agent may run. Read afresh, so that a change reaches running agents."""
        return granted_patterns(self.project, self.settings)

    @property
    def rules_stamp(self) -> object:
        """Changes whenever the operator changes what is granted."""
        return self.settings, written_at(always_file(self.project))

    def env_of(self, agent: str) -> dict[str, str]:
        return {**self.env, **self.keys.get(agent, {})}

    def judge(self, launch: LaunchId, worktree: Path, request: HookEvent | None) -> Unallowed | None:
        """None if the request is for a command that needs no approval."""
        profile = self.profiles.get(launch.agent)
        final = launch.role == "reviewer" and bool(profile and not profile.reviewer_may_ask)
        verdict = _judge(launch.role, self.granted, self.wavedeck, worktree, request)
        if verdict is None:
            return None
        instead = describe_allowed(chosen_patterns(self.project, self.settings))
        return replace(verdict, instead=instead, final=final)

    def tell_refusals(self, launch: LaunchId, hosts: list[tuple[str, int]]) -> None:
        """Each once for a ticket."""
        for host, port in hosts:
            if (launch.ticket, host, port) not in self._refused:
                self._refused.add((launch.ticket, host, port))
                profile = self.profiles.get(launch.agent)
                if not (profile and fits(host, profile.sandbox.quiet_hosts)):
                    refusal = HostRefusal(Endpoint(host, port), self.settings.sandbox)
                    self.tell(Noted(launch.ticket, refusal.notice, host=refusal.host))

    def worktree(self, launch: LaunchId, settings: JobSettings) -> Worktree:
        return Worktree(
            Git(self.project.root), launch.folder, confinement_for(self.project, self.executor, settings)
        )

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        # When tmux fails, the next round of watching tries again.
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, TmuxError):
            log.error("Watching an agent failed", exc_info=error)
