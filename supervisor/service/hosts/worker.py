"""What a supervisor can ask of a host. It keeps no state: another worker adopts all that this one did."""

import asyncio
import base64
import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from ...agents.profile import Profile
from ...engine.agent_jobs import (
    Answer,
    CheckIdle,
    Deliver,
    Delivered,
    Dismiss,
    IdleChecked,
    Launch,
    Launched,
    LaunchId,
    Watched,
)
from ...engine.inputs import BaseSeen
from ...engine.job_base import Checkout, JobSettings
from ...engine.jobs import Failed, Job
from ...errors import OLDEST, MissingProgram, Refusal
from ...folders import REVIEWS
from ...settings import Settings
from ...system import processes
from ...system.executor import LocalExecutor
from ...system.git.worktree import Worktree
from ...system.sandbox.availability import trouble
from ...system.threads import blocking
from ...system.trees import delete_tree
from ...system.versions import dotted, parse_version, program_version
from ..jobs.dispatch import FailedOnHost, attempt
from ..jobs.gates import remove_gate_worktrees
from ..jobs.job_context import JobContext
from ..project.environment import Environment
from ..runners.acp.acp_runner import AcpRunner
from ..runners.exchange import Exchange
from ..runners.metering.meter import UsageReading
from ..runners.metering.meter_reader import READ_EVERY, MeterReader
from ..storage.kept_transcripts import transcript_folder
from ..storage.usage_ledger import MeteredLaunch
from .mirror import BranchAtHome, HeldFolder, Mirror, WorkOnHost

PIECE = 2 << 20  # Of a file. Other messages pass between two pieces.


@dataclass(frozen=True)
class Greeting:
    no_sandbox: str  # Why none can start, if so.
    held: list[HeldFolder]
    launches: list[LaunchId]


@dataclass(frozen=True)
class UsageRead:
    launch: int
    reading: UsageReading


@dataclass(frozen=True)
class GateOutput:
    slot: int
    tail: str


@dataclass(frozen=True)
class SentEntry:
    voice: Literal["told", "said", "tool", "screen"]
    text: str


@dataclass(frozen=True)
class SentTranscript:
    """A `LaunchTranscript`, in a form that pydantic can validate on every Python."""

    role: str
    agent: str
    step: str
    began: float
    entries: list[SentEntry]


class Worker:
    """The supervisor validates each result by the method's annotation."""

    def __init__(self, mirror: Mirror, say: Callable[[object], None], *, in_container: bool) -> None:
        self.mirror, self.project = mirror, mirror.project
        self._say = say
        self._executor = LocalExecutor(self.project.tag, self.project.state, is_sandbox=in_container)
        self._runner = AcpRunner(
            self.project, self._executor, self._tell, lambda t: self.jobs.secrets.mask(t)
        )
        self.jobs = JobContext(self.project, self._executor, self._runner, self._tell)
        self._git_marks = {"WAVEDECK_GIT": self.project.tag}
        self._own_env = Environment(os.environ).values
        self._settings = Settings()
        self._meters, self._metered = MeterReader(self.project), list[MeteredLaunch]()
        self._reading = asyncio.Lock()
        self._sent_transcripts: dict[str, int] = {}

    def _tell(self, told: Any) -> None:
        if not isinstance(told, BaseSeen):
            self._say(self.jobs.secrets.mask_texts(told))

    async def greet(self) -> Greeting:
        for name, asking in (("git", "--version"), ("tmux", "-V")):
            if not shutil.which(name):
                raise MissingProgram(name)
            if (version := program_version([name, asking])) and version < parse_version(OLDEST[name]):
                raise Refusal(f"{name} {dotted(version)} is too old. Install {name} {OLDEST[name]} or newer.")
        await self._executor.end_orphans()
        await blocking(processes.await_git, self._git_marks)
        no_sandbox = None if self._executor.is_sandbox else await blocking(trouble)
        return Greeting(no_sandbox or "", self.mirror.held(), await self._runner.launches())

    def configure(self, settings: Settings, profiles: dict[str, Profile], named: dict[str, str]) -> None:
        self._settings = settings
        self.jobs.environment = Environment(self._own_env | named)
        self.jobs.secrets.learn(values := self.jobs.environment.values)
        for name in os.environ.keys() - values.keys():
            del os.environ[name]
        os.environ.update(values, **self._git_marks)
        self._runner.configure(settings, profiles, values)
        self._meters.configure(profiles, values)

    def take_keys(self, agent: str, keys: Mapping[str, str]) -> None:
        """They are in no other environment, so no setup, gate or other agent has them."""
        self.jobs.secrets.learn(keys)
        self._runner.resources.keys[agent] = keys

    async def take_git_files(self, files: dict[str, bytes]) -> None:
        await blocking(self.mirror.write_git_files, files)

    async def take_files(self, files: dict[str, tuple[bytes, int]]) -> None:
        await blocking(self.mirror.write_files, files)

    async def look(self, question: Callable[..., list[str]], args: Sequence[Any]) -> list[str]:
        return await blocking(question, self.mirror, *args)

    async def take_piece(
        self, offset: int, piece: bytes, take: Callable[..., None] | None, args: Sequence[Any]
    ) -> None:
        """The last piece of a file comes with the function that is to take it."""
        with (file := self.project.state / "incoming").open("ab") as content:
            content.truncate(offset)
            content.write(piece)
        if take:
            await blocking(take, self.mirror, file, *args)
            file.unlink()

    async def give_piece(self, offset: int, give: Callable[..., None], args: Sequence[Any]) -> str:
        """Of the file that the function writes, in base 64. One that is not full is the last."""
        file = self.project.state / "outgoing"
        if not offset:
            await blocking(give, self.mirror, file, *args)
        with file.open("rb") as content:
            if len(piece := os.pread(content.fileno(), PIECE, offset)) < PIECE:
                file.unlink()
        return base64.b64encode(piece).decode()

    async def do(
        self, step: Callable[..., Any], job: Job, args: Sequence[Any], home: BranchAtHome | None
    ) -> Any:
        await self._read_meters(self._metered)  # So that what follows a hand-in knows what the turn cost.
        if home:
            await self._attempt(_take_branch, job, self.mirror, home)
        return await self._attempt(step, job, *args)

    async def _attempt(self, step: Callable[..., Any], job: Job, *args: Any) -> Any:
        if isinstance(result := await attempt(self.jobs.under(job.settings), step, job, *args), Failed):
            raise FailedOnHost(result)
        return result

    def _worktree(self, folder: str) -> Worktree:
        return self.jobs.under(JobSettings.of(self._settings)).worktree(folder)

    async def work(self, checkout: Checkout, also: str) -> WorkOnHost:
        return await blocking(self.mirror.work, self._worktree(checkout.folder), checkout, also)

    async def remove_checkout(self, checkout: Checkout) -> WorkOnHost:
        for launch in await self._runner.launches():
            if launch.ticket == checkout.ticket:
                await self._runner.dismiss(Dismiss(launch))
        await blocking(self._worktree(f"{REVIEWS}/{checkout.ticket}").discard)
        return await blocking(self.mirror.remove_worktree, self._worktree(checkout.folder), checkout)

    async def forget(self, checkout: Checkout, files_too: bool) -> None:
        delete_tree(transcript_folder(self.project, checkout.ticket))
        await blocking(self.mirror.forget, checkout, files_too=files_too)

    def follow(self, watched: list[Watched], metered: list[MeteredLaunch]) -> None:
        self._metered = metered
        self._runner.follow(watched)

    async def launch(self, job: Launch) -> Launched:
        launched: Launched = await self._attempt(_launch, job)
        return launched

    async def deliver(self, job: Deliver) -> Delivered:
        return await self._runner.deliver(job)

    async def answer(self, job: Answer) -> None:
        await self._runner.answer(job)

    async def check_idle(self, job: CheckIdle) -> IdleChecked:
        return await self._runner.check_idle(job)

    async def dismiss(self, launch: LaunchId, metered: list[MeteredLaunch]) -> None:
        await self._runner.dismiss(Dismiss(launch))
        self._metered = [each for each in self._metered if each not in metered]
        await self._read_meters(metered, ending=True)
        if metered:  # So that its lines are never taken for a later launch's.
            (exchange := Exchange(self.project.root, launch)).discard(exchange.hooks)

    async def screen(self, launch: LaunchId, ansi: bool) -> str | None:
        return await self._runner.screen(launch, ansi)

    async def pane(self, launch: LaunchId) -> tuple[str, str, str]:
        """tmux, its socket, and the pane's id."""
        return (
            shutil.which("tmux") or "tmux",
            str(self.project.tmux_socket),
            await self._runner.pane_id(launch),
        )

    async def transcripts(self, ticket: str, so_far: bool) -> dict[str, SentTranscript]:
        """One that has changed since it was last sent, by its file's name. None if there are no more."""
        if so_far:
            await self._runner.keep_transcripts(ticket)
        for file in transcript_folder(self.project, ticket).glob("*.json"):
            if self._sent_transcripts.get(file.name) != (written := file.stat().st_mtime_ns):
                self._sent_transcripts[file.name] = written
                return {file.name: json.loads(file.read_bytes())}
        return {}

    async def end_agents(self, metered: list[MeteredLaunch]) -> None:
        await self._runner.close(kill=True)
        self._metered = []
        await self._read_meters(metered, ending=True)

    async def tidy(self) -> None:
        if not self.mirror.held():
            await remove_gate_worktrees(self.jobs.under(JobSettings.of(self._settings)))
            await blocking(self.mirror.tidy, self._settings.base or "")

    async def remove_mirror(self) -> None:
        await blocking(delete_tree, self.project.root.parent)

    async def _read_meters(self, launches: list[MeteredLaunch], *, ending: bool = False) -> None:
        async with self._reading:
            while launches := [each for each in launches if ending or each in self._metered]:
                readings = await blocking(self._meters.read, launches, ending=ending)
                for number, reading in readings.items():
                    self._say(UsageRead(number, reading))
                if not ending:
                    return
                launches = [
                    it for it in launches if it.id.number in readings and readings[it.id.number].behind
                ]

    async def keep_reporting(self) -> None:
        tails: dict[int, str] = {}
        while True:
            await asyncio.sleep(READ_EVERY)
            await self._read_meters(self._metered)
            before, tails = tails, {slot: shell.tail for slot, shell in self.jobs.gate_shells.items()}
            for slot, tail in tails.items() - before.items():
                self._tell(GateOutput(slot, tail))

    async def leave(self) -> None:
        """The agents work on."""
        with suppress(Refusal, OSError):
            await self._runner.close(kill=False)


def no_step(cx: JobContext, job: Job) -> None:
    """For a call that only brings the branch."""


def _take_branch(cx: JobContext, job: Job, mirror: Mirror, home: BranchAtHome) -> None:
    mirror.take_branch(cx.worktree(home.held.checkout.folder), home)


async def _launch(cx: JobContext, job: Launch) -> Launched:
    return await cx.runner.launch(job)
