"""Gathers, for one pane, what does not depend on looks: its announced status, and who reads its terminal."""

from ....agents import precedence
from ....agents.precedence import OpenLine
from ....agents.profile import Profile
from ....agents.program_status import ProgramStatus
from ....agents.screen.reading import Reading
from ....agents.states import Screen
from ....system.tmux.panes import Pane
from .resources import Resources

SETTLES = 1.0  # A program draws and announces in either order.
FIRST_CHECK = 0.5  # After a line was left open. It is sooner than `Health` believes such a line.
LONGEST_CHECK_GAP = 15.0


class Signals:
    def __init__(self, resources: Resources, pane: Pane | None) -> None:
        self._resources, self._pane = resources, pane
        self.status: ProgramStatus | None = None
        self.announces = False  # It has done so, even if that status is forgotten.
        self.moved_at = resources.clock()  # When the screen's text last changed.
        self._status_since = 0.0
        self._outdated: ProgramStatus | None = None
        self._drawn: Reading | None = None  # By the screen alone.
        self._line: OpenLine | None = None
        self._line_since = self._check_at = 0.0
        self._waits: bool | None = None  # Whether the terminal is being read behind that line.
        self._believed = ""  # The fingerprint of a dialog.

    def hear_status(self) -> bool:
        """Whether it is another state. It is forgotten whenever some output may have been missed."""
        stream, before = self._resources.server.stream, self.status
        status = stream.status(self._pane.id) if stream and self._pane else None
        self.status = status = None if status is self._outdated else status
        if status is before or (
            status and before and (status.state, status.kind) == (before.state, before.kind)
        ):
            return False
        self._status_since, self.announces = self._resources.clock(), True
        return True

    def says(self, *states: str) -> bool:
        return self.status is not None and self.status.state in states

    def typed(self) -> None:
        """That it is at rest may have been said by a tool, and then nothing would ever say otherwise."""
        if self.says("idle", "done", "error"):
            self._outdated, self.status = self.status, None

    @property
    def settled(self) -> bool:
        return self._resources.clock() - self._status_since >= SETTLES

    def saw(self, reading: Reading, screen: Screen) -> None:
        now = self._resources.clock()
        if not self._drawn or reading.text != self._drawn.text:
            self.moved_at = now
        self._drawn = reading
        if (line := precedence.open_line(reading, screen)) != self._line:
            self._line, self._waits = line, None
            self._line_since, self._check_at = now, now + FIRST_CHECK

    async def check_input(self, *, at_once: bool = False) -> None:
        """Finds out whether an open line is a prompt, and again ever more seldom while it stays."""
        line, now = self._line, self._resources.clock()
        if line and self._pane and (at_once or now >= self._check_at):
            self._check_at = now + min(now - self._line_since, LONGEST_CHECK_GAP)
            waits = await self._resources.executor.awaits_input(self._pane.pid)
            # A prompt that a signal has woken for a moment is still one.
            if line == self._line and (waits is not None or not self._waits):
                self._waits = waits

    def weigh(self, profile: Profile, reading: Reading, screen: Screen, *, in_turn: bool) -> Reading:
        """For a capture that is taken between keys."""
        is_same = self._line and precedence.open_line(reading, screen) == self._line
        return self._weighed(profile, reading, self._line if is_same else None, in_turn)

    def reading(self, profile: Profile, *, in_turn: bool) -> Reading | None:
        """What the last capture comes to just now."""
        if not self._drawn:
            return None
        reading = self._weighed(profile, self._drawn, self._line, in_turn)
        form = reading.form
        if form and self.says("working") and not (form.fault or form.yes_no or form.shape == "tool"):
            moves = self._resources.clock() - self.moved_at < SETTLES
            if moves and form.dialog.fingerprint != self._believed:
                return precedence.as_working(reading, "it says that it is working")
        self._believed = form.dialog.fingerprint if form else ""
        return reading

    def _weighed(self, profile: Profile, reading: Reading, line: OpenLine | None, in_turn: bool) -> Reading:
        self.hear_status()
        # Between turns, a prompt of unknown wording is most likely the program's own input line.
        if line and self._waits is not None and (in_turn or reading.form):
            reading = precedence.with_input_wait(profile, reading, line, waits=self._waits)
        if self.status:
            reading = precedence.with_status(profile, reading, self.status, settled=self.settled)
        return reading
