"""What jobs share: the repository, the board, an executor, a runner, and the locks that order them."""

import asyncio
import inspect
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, Literal, Protocol, TypeVar, overload

from ...board.ticket import Board, Ticket
from ...engine.inputs import BaseSeen, Input, Noted
from ...engine.job_base import BaseJob, Checkout, JobSettings
from ...engine.jobs import Clean
from ...errors import Refusal
from ...system.executor import LocalExecutor
from ...system.git.base_branch import BaseBranch
from ...system.git.command import WRITING, Git
from ...system.git.worktree import Worktree
from ...system.git.worktree_environment import environment_of
from ...system.sandbox.availability import trouble
from ...system.sandbox.confinement import NO_MORE, Access, Confinement
from ...system.shell import Shell
from ...system.threads import blocking, blocking_on_others
from ...trackers.common.protocol import Tracker
from ..project.environment import Environment
from ..project.paths import Project
from ..project.sandboxing import checkout_in_sandbox, confinement_for
from ..project.secrets import Secrets
from ..runners.agent_runner import AgentRunner
from ..runners.metering.meters import Meters

T = TypeVar("T")
Commits = Iterable[str | None]
# On another host: a step that `commits` has its branch fetched, and one done `at-once` waits for no link.
# One that is to `look` waits for none either, and leaves the branch alone, so it needs no ticket's lock.
How = Literal["", "commits", "at-once", "look"]


@dataclass(frozen=True)
class Tickets:
    """The tracker, and the latest reading of its board."""

    tracker: Tracker
    board: Board
    paths: list[str]  # Of the board's files, relative to the repository's root.
    in_git: bool
    outside_git: frozenset[str] = frozenset()

    def is_in_git(self, ticket: Ticket) -> bool:
        return self.in_git and ticket.id not in self.outside_git

    def is_board_file(self, path: str) -> bool:
        """A board that lies at the top of the repository is only its tickets' own files."""
        folders = (folder for folder in self.paths if folder != ".")
        return path in self._sources or any(map(PurePosixPath(path).is_relative_to, folders))

    @cached_property
    def _sources(self) -> set[str]:
        return {ticket.source for ticket in self.board.tickets.values()}

    def __getitem__(self, name: str) -> Ticket:
        if ticket := self.board.tickets.get(name):
            return ticket
        raise Refusal(f"{name} is not on the board. Put it back, or check out the branch that has it.")

    def text(self, name: str | None) -> str:
        return self.tracker.text(self[name]) if name else ""


@dataclass
class LastFetch:
    lock: threading.Lock = field(default_factory=threading.Lock)
    fresh_until: float = 0
    failed: bool = False
    trouble: str = ""  # Why the base cannot follow its upstream.


class OtherHosts(Protocol):
    """Where the work folders are that are not on this machine."""

    async def do(
        self, step: Callable[..., Any], job: BaseJob, args: Sequence[Any], commits: list[str], how: How
    ) -> Any: ...

    async def lacks_folder(self, settings: JobSettings, checkout: Checkout) -> bool:
        """Whether its host answers, and has no folder for it. Its container is started for that."""

    async def fetch_work(self, ticket: str) -> None:
        """Brings home the ticket's branch and its unfinished work, if its host can be reached."""

    async def release(self, job: Clean) -> None:
        """Brings everything home, and removes the folder. That is put off while the host is cut off."""

    async def discard(self, settings: JobSettings, folder: str) -> None:
        """Removes the container of a gate or a reviewer, if it has one."""


class JobContext:
    """It holds no settings: each job brings its own."""

    # Set before any job runs, and replaced as things change.
    tickets: Tickets
    environment: Environment
    hosts: OtherHosts
    _settings = JobSettings()

    def __init__(
        self, project: Project, executor: LocalExecutor, runner: AgentRunner, tell: Callable[[Input], None]
    ) -> None:
        self.project, self.executor, self.runner = project, executor, runner
        self.meters: Meters | None = None
        self.secrets = Secrets()
        self.last_fetch = LastFetch()
        self.tracker_lock = threading.Lock()
        self.ticket_locks: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.slot_locks: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.gate_shells: dict[int, Shell] = {}
        self._tell = tell
        self._loop = asyncio.get_running_loop()

    def under(self, settings: JobSettings) -> "JobContext":
        return _OneJobsContext(self, settings)

    @cached_property
    def repo(self) -> Git:
        """Where tickets are confined it runs no hook, since any may run a file that one has changed."""
        repo = Git(self.project.root)
        return repo.without_hooks() if self._settings.confined else repo

    @cached_property
    def confinement(self) -> Confinement:
        return confinement_for(self.project, self.executor, self._settings)

    @property
    def checkout_for_hooks(self) -> Git | None:
        """None also where only the ticket's host has a sandbox. No hook then runs on this machine."""
        if not self.confinement.on or (self._settings.host and trouble()):
            return None
        return checkout_in_sandbox(self.project, self.confinement)

    @property
    def job_settings(self) -> JobSettings:
        return self._settings

    def tell(self, told: Input) -> None:
        """May be called from any thread."""
        self._loop.call_soon_threadsafe(self._tell, told)

    def base(self, job: BaseJob) -> BaseBranch:
        return BaseBranch(self.repo, job.settings.base)

    def see_base(self, job: BaseJob) -> str:
        """Told under the lock, so that the engine hears of the base's moves in their order."""
        with WRITING:
            tip = self.base(job).tip()
            self.tell(BaseSeen(tip))
        self.base(job).note_tip(tip)
        return tip

    def worktree(self, folder: str) -> Worktree:
        ticket = folder.rpartition("/")[2]
        return Worktree(
            self.repo,
            folder,
            self.confinement,
            lambda text: self.tell(Noted(ticket, text)),
            lambda refusal: self.tell(Noted(ticket, refusal.notice, host=refusal.host)),
        )

    @overload
    async def at_folder(
        self,
        step: Callable[..., Awaitable[T]],
        job: BaseJob,
        *args: Any,
        commits: Commits = (),
        how: How = "",
    ) -> T: ...

    @overload
    async def at_folder(
        self, step: Callable[..., T], job: BaseJob, *args: Any, commits: Commits = (), how: How = ""
    ) -> T: ...

    async def at_folder(
        self, step: Callable[..., Any], job: BaseJob, *args: Any, commits: Commits = (), how: How = ""
    ) -> Any:
        """Does `step(cx, job, *args)` on the machine that has the job's work folder.

        There it has the base, the job's branch and these `commits`, but no board. A plain function may block.
        """
        if job.settings.host:
            return await self.hosts.do(step, job, args, list(filter(None, commits)), how)
        return await self.call(step, job, *args)

    def at_folder_blocking(
        self, step: Callable[..., T], job: BaseJob, *args: Any, commits: Commits = (), how: How = "at-once"
    ) -> T:
        """From the thread of a `call`. Raises `Unreachable` rather than wait for a host."""
        if not job.settings.host:
            return step(self, job, *args)
        doing = self.at_folder(step, job, *args, commits=commits, how=how)
        return asyncio.run_coroutine_threadsafe(doing, self._loop).result()

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(self, *args)
        if self._settings.host:  # It may use `at_folder_blocking`.
            return await blocking_on_others(function, self, *args)
        return await blocking(function, self, *args)

    def shell(
        self, job: BaseJob, worktree: Worktree, env: dict[str, str], access: Access = NO_MORE
    ) -> AbstractAsyncContextManager[Shell]:
        env = environment_of(worktree.folder, self.project.root, self.environment.values) | env
        return worktree.sandbox.executor(access).shell(worktree.folder, env, job.settings.timeout)


class _OneJobsContext(JobContext):
    def __init__(self, shared: JobContext, settings: JobSettings) -> None:
        self._shared, self._settings = shared, settings

    def __getattr__(self, name: str) -> Any:
        return getattr(self._shared, name)
