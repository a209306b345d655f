"""What all the agents of one repository share."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ....agents.allowlist import Exact
from ....agents.command_line import allowed_commands
from ....agents.profile import Profile
from ....engine.agent_jobs import AgentSeen, Reported
from ....engine.inputs import Noted
from ....settings import Settings
from ....system.executor import Executor
from ....system.tmux.private_server import TmuxServer
from ....system.tmux.syntax import TmuxError
from ...project.paths import Project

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


@dataclass
class Resources:
    project: Project
    server: TmuxServer
    executor: Executor
    tell: Callable[[AgentSeen | Reported | Noted], None]
    settings: Settings = field(default_factory=Settings)
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    wavedeck: str = "wavedeck"
    clock: WakingClock = field(default_factory=WakingClock)
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)

    @property
    def granted(self) -> list[str]:
        """The commands that the settings let every agent run."""
        gates = self.settings.gates
        return [*map(Exact, [*gates.setup, *(gates.check or [])]), *self.settings.agent.allow]

    def allowed(self, role: str) -> list[str]:
        return allowed_commands(role, self.granted, self.wavedeck)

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
