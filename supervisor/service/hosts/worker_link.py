"""One worker, from its greeting until its link ends: what it is told, and what is believed of it."""

import asyncio
import json
import logging
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Any, TypeVar, get_type_hints

from pydantic import ValidationError

from ...engine.agent_jobs import AgentSeen, Reported, Watched
from ...engine.inputs import Input, Noted
from ...engine.job_base import BaseJob, Checkout, Placed
from ...engine.jobs import Failed, Gate
from ...errors import Refusal
from ...system.files import write_atomically
from ...system.git.command import Git
from ...system.hosts.link import StdioLink
from ...system.hosts.transport import Transport
from ...system.threads import blocking
from ...validation import adapter_for
from ..api.views import PrefixView
from ..jobs.dispatch import FailedOnHost
from ..jobs.job_context import JobContext
from ..project.checkout_state import written_at
from ..project.granted_commands import always_file
from ..storage.kept_transcripts import prune_sent_transcripts, transcript_folder
from ..storage.usage_ledger import MeteredLaunch
from .commit_transfer import CommitTransfer, keep_on_branches
from .mirror import BranchAtHome, HeldFolder, WorkOnHost
from .supplies import Supplies
from .worker import GateOutput, Greeting, SentTranscript, UsageRead, Worker
from .worker_start import WorkerStart

T = TypeVar("T")
NEWS = {kind.__name__: kind for kind in (AgentSeen, Reported, Noted, UsageRead, GateOutput)}
MOST_NOTES, LONGEST_NOTE, MOST_TRANSCRIPTS = 10_000, 4_000, 200
TURN_IS_OVER = ("idle", "limited", "error", "gone")
WORKER = f"{__package__}.worker_process"

log = logging.getLogger(__name__)


@dataclass
class Home:
    """What all the workers' links share."""

    jobs: JobContext
    tell: Callable[[Input], None]
    supplies: Supplies
    turn_ended: Callable[[str], None]
    placed: dict[str, Placed] = field(default_factory=dict)  # By ticket.
    gate_tails: dict[int, str] = field(default_factory=dict)


@cache
def _result_of(function: Callable[..., Any]) -> Any:
    return get_type_hints(function)["return"]


def for_host(job: BaseJob) -> Any:
    """There, it is a local job."""
    return replace(job, settings=replace(job.settings, host="", own_commands=()))


class WorkerLink:
    link: StdioLink
    greeting: Greeting
    commits: CommitTransfer
    prefix: PrefixView

    def __init__(self, home: Home, host: str, ticket: str | None, *, contained: bool) -> None:
        """A container's worker speaks of its own `ticket` alone, and a gate's of none."""
        self._home, self._host, self._ticket, self._contained = home, host, ticket, contained
        self._project = home.jobs.project
        self.held: dict[str, HeldFolder] = {}
        self._watched: dict[int, Watched] = {}
        self.metered: set[int] = set()
        self._agents: set[str] = set()
        self._configured: object = None
        self._followed: object = None
        self._git_files: object = None
        self._files: object = None
        self._noted: set[str] = set()
        self._supplying = asyncio.Lock()
        self._notes = 0
        self._gating: set[int] = set()

    async def open(self, transport: Transport, container: str, python: str, start: WorkerStart) -> None:
        self._home.supplies.require_sendable()
        prefix = transport.prefix(container)
        self.link = await StdioLink.open(prefix, python, transport.env, WORKER, self._heard)
        words, terminal = [*prefix.words], [*prefix.with_terminal]
        self.prefix = PrefixView(host=self._host, words=words, with_terminal=terminal, joins=prefix.joins)
        try:
            self._believed(await self.link.call(start), None)
            self.configure()
            self.greeting = await self.call(Worker.greet)
            self.commits = await blocking(CommitTransfer, self._project, self.call, self._note_once)
        except BaseException:
            self.link.close("it was closed")
            raise

    def _note_once(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self._home.tell(Noted(None, text))

    async def call(self, function: Callable[..., Awaitable[T]], *args: Any) -> T:
        result: T = self._believed(await self.link.call((function, *args)), _result_of(function))
        return result

    def _believed(self, answer: Any, kind: Any) -> Any:
        try:
            if "failed" in answer:
                failed = adapter_for(Failed).validate_python(answer["failed"])
                reason = f"On {self._host}: {failed.reason[: 5 * LONGEST_NOTE]}"
                raise FailedOnHost(Failed(reason, failed.transient, failed.shortage))
            return adapter_for(kind).validate_python(answer["result"])
        except (ValidationError, LookupError, TypeError):
            raise Refusal(f"The worker on {self._host} gave an answer that makes no sense.") from None

    def _heard(self, body: Any) -> None:
        home = self._home
        for name, value in dict(body).items():
            match adapter_for(NEWS.get(name)).validate_python(value):
                case AgentSeen() | Reported() as news if watched := self._watched.get(news.launch):
                    home.tell(news)
                    over = isinstance(news, AgentSeen) and news.status.state in TURN_IS_OVER
                    if over and watched.launch.role != "reviewer":
                        home.turn_ended(watched.launch.ticket)
                case Noted() as note if self._notes < MOST_NOTES:
                    self._notes += 1
                    ticket = self._ticket if self._contained else note.ticket
                    text = f"On {self._host}: {note.text[:LONGEST_NOTE]}"
                    ticket = ticket if ticket in home.placed else None
                    home.tell(Noted(ticket, text, note.detail[:LONGEST_NOTE], note.host[:LONGEST_NOTE]))
                case UsageRead() as read if read.launch in self.metered and home.jobs.meters:
                    home.jobs.meters.take_reading(read.launch, read.reading)
                case GateOutput() as output if output.slot in self._gating:
                    home.gate_tails[output.slot] = output.tail

    def configure(self, *agents: str) -> None:
        """It is given the profiles of the agents that it has to do with, and of no others."""
        supplies = self._home.supplies
        for agent in set(agents) - self._agents:
            self._agents.add(agent)
            with suppress(Refusal):  # So that a new worker too keeps them out of commits.
                self.link.notify((Worker.take_keys, agent, supplies.keys_of(agent)))
        wanted = (supplies, len(self._agents), written_at(always_file(self._project)))
        if wanted != self._configured:
            self._configured, settings = wanted, supplies.settings_for_host()
            self.link.notify(
                (Worker.configure, settings, supplies.profiles_of(self._agents), supplies.variables)
            )

    def follow(self, watched: Sequence[Watched]) -> None:
        self.configure(*(each.launch.agent for each in watched))
        if watched != self._followed:
            self._followed, self._watched = watched, {each.launch.number: each for each in watched}
            self.link.notify((Worker.follow, watched, self.meters_of(self._watched)))

    def meters_of(self, numbers: Collection[int]) -> list[MeteredLaunch]:
        """From now on, what it says that they have spent is counted."""
        if not (meters := self._home.jobs.meters):
            return []
        self.metered = set(filter(meters.is_open, {*self.metered, *numbers}))
        return meters.read_elsewhere(numbers)

    async def supply(self, copied: Collection[str]) -> None:
        supplies = self._home.supplies
        async with self._supplying:
            if (git_files := await blocking(supplies.git_files)) != self._git_files:
                await self.call(Worker.take_git_files, git_files)
                self._git_files = git_files
            files = await blocking(supplies.named_files, copied, set(self._agents))
            versions = {name: (it.st_size, it.st_mtime_ns, it.st_mode) for name, it in files.items()}
            if versions != self._files:
                await self.call(Worker.take_files, await blocking(supplies.read_files, files))
                self._files = versions

    async def do(
        self, step: Callable[..., Any], job: BaseJob, args: Sequence[Any], home: BranchAtHome | None
    ) -> Any:
        if home:
            self.held[home.held.checkout.ticket] = home.held
        slots = {job.slot} if isinstance(job, Gate) else set()
        self._gating |= slots
        try:
            answer = await self.link.call((Worker.do, step, for_host(job), args, home))
        finally:
            self._gating -= slots
            for slot in slots:
                self._home.gate_tails.pop(slot, None)
        return self._believed(answer, _result_of(step))

    async def fetch_work(self, home: BranchAtHome, aside: str = "") -> None:
        work = await self.call(Worker.work, home.held.checkout, aside and f"{aside}*")
        await self.commits.fetch(work, (home.tip, home.agreed, home.unfinished))
        await blocking(self.commits.take, home, work, aside)

    async def release(self, held: HeldFolder, home: BranchAtHome | None) -> None:
        """Without `home` the run has gone on elsewhere, so what was done here goes to a branch of its own."""
        checkout, repo = held.checkout, Git(self._project.root)
        work = await self.call(Worker.remove_checkout, checkout)
        await self.commits.fetch(work, (home.tip, home.agreed) if home else ())
        if home:
            await blocking(self.commits.take, home, WorkOnHost(work.tip, work.unfinished))
        left = [*work.kept.values(), *(() if home else (work.unfinished, work.tip))]
        for branch in await blocking(keep_on_branches, repo, checkout, left):
            text = f"Kept what was left on {self._host}, and is on no other branch, as the branch {branch}"
            self._home.tell(Noted(checkout.ticket, text))
        await self.fetch_transcripts(checkout.ticket)
        await self.call(Worker.forget, checkout, await self._fetch_kept(checkout, work.kept_bytes))
        self.held.pop(checkout.ticket, None)

    async def _fetch_kept(self, checkout: Checkout, size: int | None) -> bool:
        """Returns whether the host's copies may go."""
        if size is None:
            return True
        where = await self.commits.fetch_kept(checkout, size)
        no_room = f"There is no room here for the {size >> 20} MiB that {self._host} has kept"
        self._home.tell(
            Noted(checkout.ticket, f"What {self._host} kept is now in {where}" if where else no_room)
        )
        return bool(where)

    async def fetch_transcripts(self, ticket: str, *, so_far: bool = False) -> None:
        mask, folder = self._home.jobs.secrets.mask, transcript_folder(self._project, ticket)

        def keep(name: str, sent: SentTranscript) -> None:
            masked = replace(sent, entries=[replace(it, text=mask(it.text)) for it in sent.entries])
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / name, json.dumps(asdict(masked)).encode())
            prune_sent_transcripts(self._project, ticket)

        for count in range(MOST_TRANSCRIPTS):
            if not (found := await self.call(Worker.transcripts, ticket, so_far and not count)):
                return
            for name in filter(re.compile(r"\d{1,20}\.[a-z]+\.json").fullmatch, list(found)[:1]):
                await blocking(keep, name, found[name])
