"""Reads what one launch has spent: the `Usage` lines of its hooks, and its agent's own record."""

import logging
from dataclasses import dataclass, field, replace

from ....agents.hooks import MAX_HOOK_LINES
from ....agents.usage import Allowance, BadUsage, ModelRequest, parse_usage_line
from .launch_files import LaunchFiles
from .usage_sources import SOURCES

MAX_READINGS = MAX_HOOK_LINES
MAX_LOG_BYTES = 4 << 30  # Gemini CLI's telemetry comes to this in 25,000 requests.

log = logging.getLogger(__name__)


@dataclass
class UsageReading:
    requests: list[ModelRequest] = field(default_factory=list)
    allowances: dict[str, Allowance] = field(default_factory=dict)
    complaint: str = ""
    behind: bool = False  # There is more to read at once.

    def add(self, later: "UsageReading") -> None:
        self.requests += later.requests
        self.allowances |= later.allowances
        self.complaint, self.behind = later.complaint or self.complaint, later.behind


class Meter:
    def __init__(self, files: LaunchFiles) -> None:
        self.files, self.launch = files, files.launch
        self._found = UsageReading()
        self._complained = self._source_failed = self._flooded = False
        self._readings = 0
        source = SOURCES.get(files.profile.own_usage_record)
        self._source = source(files) if source else None

    def read(self) -> UsageReading:
        """What is new. Blocks, for a bounded time."""
        if not self._flooded:
            self._read()
        found, self._found = self._found, UsageReading()
        found.behind = not self._flooded and any(tail.behind for tail in self.files.tails)
        return found

    def _read(self) -> None:
        for tail in self.files.tails:
            tail.behind = False  # The source may have done with it.
        lines = self.files.hooks.lines()
        for line in lines:
            try:
                self._take(parse_usage_line(line))
            except BadUsage as fault:
                self._complain(f"A line of usage is not counted, nor any like it: {fault}")
        try:
            for reading in self._source.read(lines) if self._source else ():
                self._take(reading)
        except Exception:  # The public lines still count.
            if not self._source_failed:
                log.exception("Reading the usage of %s failed", self.launch.id.agent)
            self._source_failed = True
        if sum(tail.taken for tail in self.files.tails) > MAX_LOG_BYTES:
            self._found.complaint = (
                f"The agent's logs are over the limit of {MAX_LOG_BYTES >> 30} GiB, so no more is counted"
            )
            self._flooded = True

    def _take(self, reading: ModelRequest | Allowance | None) -> None:
        self._readings += reading is not None
        if self._readings > MAX_READINGS:
            self._found.complaint = f"The agent told its usage over the limit of {MAX_READINGS:,} times"
            self._flooded = True
        elif isinstance(reading, Allowance):
            self._found.allowances[reading.window] = reading
        elif reading:
            self._found.requests.append(
                reading if reading.model else replace(reading, model=self.launch.model)
            )

    def _complain(self, text: str) -> None:
        if not self._complained:
            self._found.complaint, self._complained = text, True

    def close(self) -> None:
        for tail in self.files.tails:
            tail.close()
