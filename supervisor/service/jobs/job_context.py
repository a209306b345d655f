"""What every job has to hand: the repository, the latest surroundings, and a way to tell the engine."""

import asyncio
import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from ...board.ticket import Ticket
from ...engine.inputs import BaseSeen, Input
from ...errors import Refusal
from ...system import processes
from ...system.git.command import WRITING, Git
from ...system.git.worktree import Worktree
from ...system.shell import Shell
from ..project.paths import Project
from ..runners.terminal.runner import TerminalRunner
from ..storage.snapshot import Snapshot


class JobContext:
    snapshot: Snapshot  # Set before any job runs, and replaced as things change.

    def __init__(self, project: Project, runner: TerminalRunner, tell: Callable[[Input], None]) -> None:
        self.project = project
        self.runner = runner
        self.repo = Git(project.root)
        # Variables by which the next supervisor finds the processes that this one leaves, if it is killed.
        tag = hashlib.sha256(os.fsencode(project.state)).hexdigest()[:16]
        self.shell_marks, self.git_marks = {"WAVEDECK_OWNER": tag}, {"WAVEDECK_GIT": tag}
        self.turn_at_tracker = threading.Lock()
        self.fetching = threading.Lock()
        self.fetch_again_at = 0.0
        self.upstream_trouble = ""
        self.turns: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.slots: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.gate_shells: dict[int, Shell] = {}
        self._tell = tell
        self._loop = asyncio.get_running_loop()
        self._shells = 0

    def tell(self, told: Input) -> None:
        """May be called from any thread."""
        self._loop.call_soon_threadsafe(self._tell, told)

    def see_base(self) -> str:
        """Told under the lock, so that the engine hears of the base's moves in their order."""
        with WRITING:
            tip = self.snapshot.base.tip()
            self.tell(BaseSeen(tip))
        return tip

    def ticket(self, name: str) -> Ticket:
        if ticket := self.snapshot.world.board.tickets.get(name):
            return ticket
        raise Refusal(f"{name} is not on the board. Put it back, or check out the branch that has it.")

    def text(self, name: str | None) -> str:
        return self.snapshot.config.tracker.text(self.ticket(name)) if name else ""

    @asynccontextmanager
    async def shell(self, worktree: Worktree, **extra: str) -> AsyncIterator[Shell]:
        self._shells += 1
        marks = {**self.shell_marks, "WAVEDECK_SHELL": str(self._shells)}
        env = {**self.snapshot.environment.values, **extra, **marks}
        shell = Shell(worktree.folder, env, self.snapshot.world.settings.gates.timeout)
        try:
            yield shell
        finally:
            shell.close()
            await processes.end((), [marks])
