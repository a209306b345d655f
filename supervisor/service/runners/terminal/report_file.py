"""Passes on an agent's report: once, whole, and only while one is due."""

from ....agents.profile import Profile
from ....agents.report import MAX_REPORT_BYTES, extract_report
from ....engine.agent_jobs import Reported
from ..exchange import Exchange, is_whole, read_end, regular_file
from .resources import Resources

# How long a file that is not JSON must lie untouched, and how long a one-process agent has to exit.
SETTLED_AFTER = 2.0


class ReportFile:
    def __init__(self, resources: Resources, launch: int, exchange: Exchange) -> None:
        self.resources, self._launch, self._exchange = resources, launch, exchange
        self.due = False
        self.passed_on = False
        self._left_over = False
        self._version: tuple[int, int] | None = None
        self._since = 0.0
        self._transcript_size = 0

    def expect(self, due: bool) -> None:
        """The engine has recorded whatever it was told before this."""
        if due:
            self._left_over = not self.passed_on  # By a supervisor that was killed before it could record it.
        else:
            self._exchange.discard(self._exchange.taken)
            self.passed_on = False
        self.due = due

    @property
    def awaited(self) -> bool:
        return self.due and not self.passed_on

    def copy_from_transcript(self, profile: Profile) -> None:
        """For an idle agent that reports in its answer."""
        transcript = self._exchange.folder / profile.transcript
        if (found := regular_file(transcript)) and found.st_size != self._transcript_size:
            self._transcript_size = found.st_size
            if report := extract_report(profile, read_end(transcript)):
                self._exchange.write(self._exchange.report, report)

    async def collect(self, pid: int | None, *, interactive: bool, busy: bool) -> None:
        """`pid` is None once the agent has gone, and whatever it wrote is final."""
        left_over, self._left_over = self._left_over, False
        if not (left_over and regular_file(self._exchange.taken)):
            if not await self._is_ready(pid, interactive, busy) or not self.awaited:
                return
            self._exchange.take_report()
        self.passed_on = True
        self.resources.tell(Reported(self._launch, read_end(self._exchange.taken)))

    async def _is_ready(self, pid: int | None, interactive: bool, busy: bool) -> bool:
        path = self._exchange.report
        found = regular_file(path)
        if not found or pid is None or found.st_size > MAX_REPORT_BYTES:  # Its end is not waited for.
            return found is not None
        if self._version != (version := (found.st_mtime_ns, found.st_size)):
            self._version, self._since = version, self.resources.clock()
        settled = self.resources.clock() - self._since >= SETTLED_AFTER
        if is_whole(read_end(path)):
            return interactive or settled  # A script may still be tidying up.
        return settled and not busy and not await self.resources.executor.has_open(pid, path)
