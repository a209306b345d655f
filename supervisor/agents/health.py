"""Judges an agent over time. Every `now` is from a monotonic clock that leaves out a laptop's sleep."""

import re
from collections import deque
from dataclasses import replace

from ..settings import WatchSettings
from .hooks import HookEvent
from .precedence import is_unsure
from .screen.reading import Reading
from .states import AgentStatus, Dialog

REPEATS = 5  # Of one action with one result, before it is a loop.
SCREENS_REMEMBERED = 64  # A screen that comes round again is animation, not progress.
PAUSE = 1.0  # A line that ends like a question may be output that is still being written.
LINGERS = 2.0  # How long a screen that looks idle, but keeps changing, counts as working after a change.
LAST_WORDS = 300  # Letters of a transcript, few enough to stay in view when the pane is resized.
NOT_LETTERS = re.compile(r"\W+")
MASKINGS_PER_LIMIT = 200  # How often, within `stuck_after`, a working screen is compared.


class Health:
    """Tracks one launch."""

    def __init__(self, limits: WatchSettings, now: float, *, interactive: bool = True) -> None:
        self._limits, self._interactive = limits, interactive
        self._started = self._output = self._progress = now
        self._shown = AgentStatus("starting" if interactive else "working")
        self._screens: deque[int] = deque(maxlen=SCREENS_REMEMBERED)
        self._compare_at = self._believed_at = now
        self._tools: set[str] = set()
        self._last_call: HookEvent | None = None
        self._repeats = 0
        self._at_rest: deque[str] = deque(maxlen=SCREENS_REMEMBERED)  # Since it began to look idle.
        self._changed_at = self._stirs_until = now
        self._asked: Dialog | None = None  # The latest question that had the cursor on its own line.

    def saw(self, reading: Reading, now: float) -> None:
        if not self._interactive:
            return  # Its output is a log, in which anything may be quoted.
        if not (reading.form and reading.form.below):
            self._asked = reading.dialog
        elif reading.dialog == self._asked:
            reading = Reading("working", "answered with Enter", text=reading.text)
        self._note_stirring(reading, now)
        before, state = self._shown, reading.state
        if state == "working" and before.state == "starting" and not reading.box and not reading.text:
            return
        if state == "working" and before.state != "working":
            self._progress = now
        if state == "idle":
            self._tools.clear()
            self._repeats = 0
        if state == "working" and now >= self._compare_at:
            self._compare_at = now + self._limits.stuck_after / MASKINGS_PER_LIMIT
            if (screen := hash(reading.masked)) not in self._screens:
                self._screens.append(screen)
                self.progressed(now)
        if reading.dialog != before.dialog:
            self._believed_at = now + (PAUSE if is_unsure(reading.form) else 0)
        retry_in = before.retry_in if state == before.state == "limited" else None
        self._shown = AgentStatus(
            "prompt" if reading.dialog else state,
            reading.detail,
            reading.dialog,
            reading.question,
            retry_in or reading.retry_in,
            reading.outage,
            reading.retrying,
        )

    def output(self, now: float) -> None:
        """The pane wrote something. That shows life, but no progress."""
        self._output = now

    def heard(self, event: HookEvent, now: float) -> None:
        if event.kind == "tool-start":
            self._tools.add(event.action)
        elif event.kind == "tool-end":
            self._tools.discard(event.action)
            self._repeats = self._repeats + 1 if event == self._last_call else 1
            self._last_call = event
        elif event.kind in ("turn-start", "turn-end"):
            self._tools.clear()
            self._at_rest.clear()
            self._repeats = 0
        self.progressed(now)

    def progressed(self, now: float) -> None:
        """Such as when the worktree changes, or a tool is at work. Nothing counts within a loop."""
        if self._repeats < REPEATS:
            self._progress = max(self._progress, now)

    def prompted(self, now: float) -> None:
        """A limit that shows from now on is a new notice, even if no work is seen in between."""
        self._shown = replace(self._shown, retry_in=None)
        self.progressed(now)

    def status(self, now: float) -> AgentStatus:
        limits = self._limits
        if not self._interactive:
            if now - self._started < limits.step_timeout:
                return self._shown
            return AgentStatus("stuck", f"still running after {span_in_words(limits.step_timeout)}")
        if now < max(self._believed_at, self._stirs_until):
            return AgentStatus("working")
        if self._shown.state not in ("starting", "working"):
            return self._shown
        if self._repeats >= REPEATS and self._last_call and self._last_call.failed:
            return AgentStatus("stuck", f"the same action failed {REPEATS} times in a row")
        # A tool that the hooks say is running, such as a long test run, may rightly show nothing new.
        grace = limits.step_timeout if self._tools else 0
        if now - max(self._output, self._progress) >= max(limits.silent_after, grace):
            return AgentStatus("silent", f"no output for {span_in_words(max(limits.silent_after, grace))}")
        if now - self._progress >= max(limits.stuck_after, grace):
            return AgentStatus("stuck", f"no progress for {span_in_words(max(limits.stuck_after, grace))}")
        return self._shown

    def _note_stirring(self, reading: Reading, now: float) -> None:
        """Some programs keep their input box up while they work, with no mark that is known."""
        if reading.state != "idle" or reading.draft:
            self._at_rest.clear()
            self._stirs_until = now
        elif (words := NOT_LETTERS.sub("", reading.masked)[-LAST_WORDS:]) not in self._at_rest:
            # One change alone is a turn that was too quick to be seen.
            if len(self._at_rest) > 1 and now - self._changed_at < 2 * self._limits.nudge_after:
                self._stirs_until = now + LINGERS
            self._at_rest.append(words)
            self._changed_at = now


def span_in_words(seconds: float) -> str:
    return f"{seconds / 60:g}m" if seconds >= 60 and not seconds % 60 else f"{seconds:g}s"
