"""Finds the agents' own records of what they spend. A profile chooses one with `usage_source`."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from itertools import chain
from pathlib import Path
from typing import Protocol

from ....agents import usage_logs
from ....agents.conversation_logs import FAULTS, logs_named
from ....agents.usage import ModelRequest
from ....agents.usage_logs import LogReader, UsageEntry
from ....system.sandbox.variables import home_of
from .acp_sources import ClineSource, KimiSource
from .launch_files import MAX_TAILS, LaunchFiles
from .usage_setup import usage_file

SEEK_PAUSES = (5.0, 30.0)  # The least and the most, while the agent's logs and its hooks are still.
MOST_DAYS = 31
ROLLOUT_START = 1024
LARGEST_STATUS, LARGEST_INDEX = 64 << 10, 8 << 20
LARGEST_TELEMETRY = 8 << 20


class UsageSource(Protocol):
    """One for each launch, and a new one after a supervisor's restart, which reads all from the start."""

    def read(self, hooks: Sequence[bytes]) -> Iterable[UsageEntry]:
        """Takes the new lines of the hooks' file, and gives what is new. It may repeat itself.

        It is called in a thread, twice a second and after the agent has ended, and again at once while
        one of its tails is behind. A log that other launches share needs `ModelRequest.conversation`.
        """


class _Logs:
    """The logs that the hooks name, and those of subagents, which must be sought and may be many."""

    def __init__(
        self,
        files: LaunchFiles,
        reader: Callable[[], LogReader],
        seek: Callable[[list[Path]], Iterable[Path]],
    ) -> None:
        self._files, self._reader, self._seek = files, reader, seek
        self._readers: dict[Path, LogReader] = {}
        self._named: list[Path] = []
        self._due = self._stirred_at = 0.0
        self.sought = False  # By the latest reading.

    def read(self, hooks: Sequence[bytes]) -> Iterator[UsageEntry]:
        self._named += self._follow(map(Path, logs_named(b"\n".join(hooks))))
        stirred = bool(hooks) or self._files.hooks.ending
        for path in self._named[:1]:
            if (tail := self._files.tail(path)) and (lines := tail.lines()):
                stirred = True
                yield from self._readers[path].read(lines)
        now, (least, most) = time.monotonic(), SEEK_PAUSES
        if stirred or not (self._named and self._due):  # With no hooks, nothing would tell that it woke.
            self._stirred_at = now
        self.sought = stirred or now >= self._due
        if self.sought:
            self._due = now + min(max(least, now - self._stirred_at), most)
            self._follow(self._seek(self._named))
            for path, reader in self._readers.items():
                if path not in self._named[:1] and (tail := self._files.tail(path)):
                    lines = tail.lines()
                    tail.close()
                    if lines or tail.behind:
                        self._due = 0
                    yield from reader.read(lines)

    def _follow(self, paths: Iterable[Path]) -> list[Path]:
        new = [path for path in dict.fromkeys(paths) if path not in self._readers]
        new = new[: MAX_TAILS - len(self._readers)]
        self._readers |= {path: self._reader() for path in new}
        return new


def _our_file(files: LaunchFiles) -> Path:
    """As the agent sees it. It is not there if the launch was given none."""
    file = usage_file(files.exchange.place, files.launch.id.role)
    return home_of(files.env) / file.name if files.launch.confined else file


class ClaudeSource:
    def __init__(self, files: LaunchFiles) -> None:
        self._files, self._totals = files, usage_logs.ClaudeTotals(files.launch.began)
        self._logs = _Logs(files, lambda: usage_logs.ClaudeLog(self._totals), self._subagents)
        self._ours, self._status = _our_file(files), b""

    def read(self, hooks: Sequence[bytes]) -> Iterator[UsageEntry]:
        files = self._files
        yield from self._logs.read(hooks)
        if self._logs.sought and (status := files.start_of(self._ours, LARGEST_STATUS)) != self._status:
            self._status = status
            yield from usage_logs.claude_allowances(status)
        if files.hooks.ending and not any(tail.behind for tail in files.tails):
            yield from self._totals.unlogged()

    def _subagents(self, transcripts: list[Path]) -> Iterator[Path]:
        for transcript in transcripts:
            found = self._files.files_in(transcript.parent / transcript.stem / "subagents")
            yield from (path for path in found if path.name.endswith((".jsonl", ".jsonl.record")))


class CodexSource:
    def __init__(self, files: LaunchFiles) -> None:
        self._files = files
        self.read = _Logs(files, lambda: usage_logs.CodexLog(files.launch.began), self._subagents).read
        self._judged: set[str] = set()

    def _subagents(self, rollouts: list[Path]) -> Iterator[Path]:
        """No hook names one that uses no tool. Its rollout lies among all others of its day."""
        ids = [rollout.stem[-36:] for rollout in rollouts]
        for day in {day for rollout in rollouts for day in _days_since(rollout)}:
            for name in self._files.names_in(day):
                if name not in self._judged:
                    conversation: str | None = ""
                    if name.removesuffix(".jsonl")[-36:] > min(ids):  # An id begins with the time.
                        start = self._files.start_of(day / name, ROLLOUT_START)
                        conversation = usage_logs.codex_conversation(start)
                    if conversation is not None:
                        self._judged.add(name)
                    if conversation in ids:
                        yield day / name


def _days_since(rollout: Path) -> Iterator[Path]:
    """The folders, as in sessions/2027/01/04, from the rollout's own on. Codex may be in another zone."""
    with suppress(*FAULTS):
        first, tomorrow = date(*map(int, rollout.parts[-4:-1])), date.today() + timedelta(1)
        for back in range(min((tomorrow - first).days + 1, MOST_DAYS)):
            yield rollout.parents[3] / f"{tomorrow - timedelta(back):%Y/%m/%d}"


class GeminiSource:
    """Its telemetry and its chats. Where the user has their own telemetry, the chats give an estimate."""

    def __init__(self, files: LaunchFiles) -> None:
        self._files, self._ours = files, _our_file(files)
        self._telemetry = usage_logs.GeminiTelemetry(files.launch.began)
        self._chats = _Logs(files, lambda: usage_logs.GeminiChat(files.launch.began), self._find_chats)

    def read(self, hooks: Sequence[bytes]) -> Iterator[UsageEntry]:
        if not (tail := self._files.tail(self._ours)):
            chats = self._chats.read(())
            return (replace(it, estimated=True) for it in chats if isinstance(it, ModelRequest))
        # It grows by 150 KB a request. Until the end, nothing is read before the last part is stored.
        if tail.offset > LARGEST_TELEMETRY and not tail.ending:
            tail.empty_if_read()
        return chain(self._telemetry.read(tail.lines()), self._chats.read(()))

    def _find_chats(self, _: object) -> Iterator[Path]:
        files = self._files
        moved = not files.launch.confined and files.env.get("GEMINI_CLI_HOME")
        own = Path(moved or home_of(files.env), ".gemini")
        with suppress(*FAULTS):
            projects = json.loads(files.start_of(own / "projects.json", LARGEST_INDEX))["projects"]
            name = (
                projects.get(str(files.exchange.worktree)) or projects[str(files.exchange.worktree.resolve())]
            )
            yield from (
                path for path in files.files_in(own / "tmp" / name / "chats") if path.suffix == ".jsonl"
            )


class AiderSource:
    """Its analytics log, or where the user has their own, its chat history."""

    def __init__(self, files: LaunchFiles) -> None:
        self._files, self._ours = files, _our_file(files)
        self._analytics = usage_logs.AiderAnalytics(files.launch.began)
        self._chat = usage_logs.AiderChat(files.launch.began)

    def read(self, hooks: Sequence[bytes]) -> Iterable[UsageEntry]:
        if tail := self._files.tail(self._ours):
            return self._analytics.read(tail.lines())
        chat = self._files.tail(self._files.exchange.folder / self._files.profile.transcript)
        return self._chat.read(chat.lines()) if chat else ()


SOURCES: dict[str, Callable[[LaunchFiles], UsageSource]] = {
    "claude": ClaudeSource,
    "codex": CodexSource,
    "gemini": GeminiSource,
    "aider": AiderSource,
    "cline": ClineSource,
    "kimi": KimiSource,
}
