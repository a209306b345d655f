"""The records of the ACP agents that tell no usage by the protocol. Their client names the session."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....agents.conversation_logs import FAULTS
from ....agents.usage import ModelRequest
from ....agents.usage_logs import LogReader, UsageEntry
from ....system.sandbox.variables import home_of
from ..agent_settings import users_file
from .launch_files import LaunchFiles

SESSION = re.compile(rb'"session_id": "([\w-]+)"')
READ_EVERY = 3.0  # Seconds.
LARGEST_MESSAGES = 32 << 20


class _SessionSource:
    def __init__(self, files: LaunchFiles) -> None:
        self._files, self._session, self._due = files, "", 0.0

    def read(self, hooks: Sequence[bytes]) -> Iterator[UsageEntry]:
        if not self._session and (named := SESSION.search(b"\n".join(hooks))):
            self._session = named[1].decode()
        if self._session and (self._files.hooks.ending or time.monotonic() >= self._due):
            yield from self._readings()
            self._due = time.monotonic() + READ_EVERY * (not any(it.behind for it in self._files.tails))

    def _readings(self) -> Iterator[UsageEntry]:
        raise NotImplementedError

    def _own(self, name: str) -> Path:
        files = self._files
        if files.launch.confined:
            return home_of(files.env) / name
        return users_file(files.profile.sandbox, files.env, name)


class KimiLog(LogReader):
    MARKS = (b'"usage.record"',)

    def _readings(self, record: Any) -> Iterator[UsageEntry]:
        if record["type"] == "usage.record" and record["time"] >= self.began * 1000:
            names = ("inputOther", "output", "inputCacheRead", "inputCacheCreation")
            counts = [record["usage"].get(name, 0) for name in names]
            yield ModelRequest(f"{record['agentId']} {record['time']} {counts}", record["model"], *counts)


class KimiSource(_SessionSource):
    """It and each of its subagents append to a log of their own."""

    _agents: Path | None = None

    def _readings(self) -> Iterator[UsageEntry]:
        files, sessions = self._files, self._own(".kimi-code/sessions")
        if not self._agents:
            places = (sessions / project / self._session / "agents" for project in files.names_in(sessions))
            self._agents = next(filter(files.find, places), None)
        if agents := self._agents:
            for tail in filter(
                None, (files.tail(agents / it / "wire.jsonl") for it in files.names_in(agents))
            ):
                yield from KimiLog(files.launch.began).read(tail.lines())
                tail.close()


class ClineSource(_SessionSource):
    """It rewrites each file of messages whole. Their output leaves out reasoning, so all are estimates."""

    def __init__(self, files: LaunchFiles) -> None:
        super().__init__(files)
        self._versions: dict[str, tuple[int, int]] = {}
        self._told: set[ModelRequest] = set()

    def _readings(self) -> Iterator[UsageEntry]:
        files, folder = self._files, self._own(".cline/data/sessions") / self._session
        for name in files.names_in(folder):
            with suppress(*FAULTS, OSError):
                if name.endswith(".messages.json") and (found := files.find(folder / name)):
                    stat = found[1].lstat()
                    if (version := (stat.st_mtime_ns, stat.st_size)) != self._versions.get(name):
                        self._versions[name] = version
                        yield from self._new(json.loads(files.start_of(folder / name, LARGEST_MESSAGES)))

    def _new(self, record: Any) -> Iterator[ModelRequest]:
        for message in record["messages"]:
            with suppress(*FAULTS):
                figures, model = message["metrics"], message["modelInfo"]["id"]
                read, written = figures.get("cacheReadTokens", 0), figures.get("cacheWriteTokens", 0)
                counts = (
                    max(figures["inputTokens"] - read - written, 0),
                    figures["outputTokens"],
                    read,
                    written,
                )
                request = ModelRequest(message["id"], model, *counts, figures.get("cost") or None, True)
                if message["ts"] >= self._files.launch.began * 1000 and request not in self._told:
                    self._told.add(request)
                    yield request
