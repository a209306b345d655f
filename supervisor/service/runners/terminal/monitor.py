"""One launch: gathers what its pane, its hooks and its worktree show, and tells the engine of each change."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ....agents.health import Health
from ....agents.hooks import MAX_LINE_BYTES, HookEvent, HookLog
from ....agents.profile import NEVER, ROOT, Profile
from ....agents.screen.reading import Reading, plain_screen, read_parting, read_screen
from ....agents.states import AgentStatus, Dialog, Screen, Unallowed
from ....engine.agent_jobs import AgentSeen
from ....engine.inputs import Noted
from ....engine.job_base import JobSettings
from ....system.threads import blocking
from ....system.tmux import panes
from ....system.tmux.panes import Pane
from ..exchange import HOOK_BYTES_AT_ONCE, Exchange, regular_file
from ..profile_fit import refused_options
from . import activity
from .launch import LaunchRecord
from .misfits import MisfitWatch
from .report_file import ReportFile
from .resources import Resources
from .signals import Signals
from .stillness import Stillness

# A capture can catch a frame half drawn, so a change is believed when it is still there this much later.
DIALOG_HOLDS, STATE_HOLDS = 0.008, 0.08
FLICKERS = 5  # A screen that differs this often in a row is taken as it is.
HOOK_LAG = 1.0  # A dialog can be drawn before the hook that names its command has run.
HEARING = 0.1  # Seconds for which one agent's hooks may keep the loop from all else.
JOB_LOOK = 10.0
HISTORY_WITHIN = 60.0  # Of its launch, a resumed program has loaded its conversation.
TROUBLED = ("silent", "stuck")


class Monitor:
    def __init__(self, resources: Resources, pane: Pane | None, record: LaunchRecord) -> None:
        self.resources, self.pane, self.record, self.launch = resources, pane, record, record.launch
        self.exchange = Exchange(resources.project.root, record.launch)
        self.reports = ReportFile(resources, record.launch.number, self.exchange)
        self.hooks = HookLog()
        self.followed = False
        self.look_soon: Callable[[], None] = lambda: None
        self.attended = False
        self.gone = False
        self.answered = False  # By this supervisor.
        self.unprompted = regular_file(self.exchange.first_message) is not None
        self.deaf = ""  # Why its first prompt could not be delivered.
        self.capture: Screen | None = None
        self.signals = Signals(resources, pane)
        self.reading: Reading | None = None  # The capture's, weighed against the signals.
        self.read_since = 0.0  # When it came to show the state or the dialog that it shows.
        self.told: AgentStatus | None = None
        self._last_known: object = None
        self._misfit = MisfitWatch(resources, record.launch.ticket)
        self._drawn: tuple[str, str] | None = None  # The gist of the capture alone.
        self._stillness = Stillness(resources, self.signals, self._last_edit)
        self._last_started: HookEvent | None = None
        self._judged: tuple[str, HookEvent | None, object] | None = None
        self._answered_at: float | None = None
        self._verdict: Unallowed | None = None
        self._behind = False  # Some of what the hooks wrote is still unread.
        self._changed_at = record.began
        self._probing: asyncio.Task[None] | None = None
        self._inactive = False  # The last probe found no activity.
        self._excused_since: float | None = None
        self._loading = not record.prompted and record.protocol == "terminal"
        self._idle_checked = False
        self._seeking_job: asyncio.Task[None] | None = None
        self._job_works = False  # The agent is at rest, and something that it started computes.
        self._job_seen = 0.0
        self._job_seconds = 0.0  # For how long that has been so in this step.
        self.reset_health()

    def reset_health(self) -> None:
        age = 0 if self.record.interactive else time.monotonic() - self.record.began_monotonic
        now, self.capture = self.resources.clock(), None
        self.health = Health(self.resources.settings.watch, now - age, interactive=self.record.interactive)

    @property
    def profile(self) -> Profile:
        return self.resources.profiles.get(self.launch.agent) or self.resources.profiles[ROOT]

    @property
    def program_pid(self) -> int:
        """The process under which the agent's tools run."""
        assert self.pane
        return self.pane.pid

    async def look(self) -> bool:
        """Reads the screen. False if the pane is dead or missing."""
        assert self.pane
        doubted = self._drawn
        for _ in range(FLICKERS):
            capture = await panes.capture(self.resources.server, self.pane)
            if capture is None:
                return False
            if capture == self.capture:
                return True
            reading = read_screen(self.profile, capture)
            if _gist(reading) in (doubted, self._drawn):
                break
            doubted = _gist(reading)
            await asyncio.sleep(DIALOG_HOLDS if reading.dialog else STATE_HOLDS)
        assert capture
        self.capture, self._drawn = capture, _gist(reading)
        self.signals.saw(reading, capture)
        self.health.output(self.resources.clock())
        self._weigh(is_new=True)
        return True

    def _weigh(self, *, is_new: bool = False) -> None:
        reading = self.signals.reading(self.profile, in_turn=self.reports.awaited)
        if not reading or (not is_new and (reading is self.reading or reading == self.reading)):
            return
        now = self.resources.clock()
        if _gist(reading) != _gist(self.reading):
            self.read_since, self._idle_checked, self._excused_since = now, False, None
            self._job_works = False
        self.reading = reading
        self.health.saw(reading, now)

    def has_new_hooks(self) -> bool:
        return bool(self.hooks.turns) and not self.hooks.flood and self.exchange.has_unread_hooks()

    def hear_hooks(self) -> None:
        until, skipped, self._behind = time.monotonic() + HEARING, self.hooks.skipped, False
        while not (self._behind or self.hooks.flood) and (added := self.exchange.new_hooks()):
            for event in self.hooks.feed(added):
                self.health.heard(event, self.resources.clock())
                self._stillness.stirred()
                self._last_started = event if event.kind == "tool-start" else None
            self._behind = len(added) == HOOK_BYTES_AT_ONCE and time.monotonic() > until
        if self.record.confined:
            self.resources.tell_refusals(self.launch, self.hooks.refused)
        if self.hooks.skipped and not skipped:
            note = f"A line from the agent's hooks is over the limit of {MAX_LINE_BYTES >> 20} MiB"
            noted = Noted(self.launch.ticket, f"{note}, and such lines are skipped")
            self.resources.tell(noted)

    async def update(self) -> None:
        """Tells the engine whatever is new, without a fresh look at the screen."""
        await self.signals.check_input()
        self._weigh()
        self.hear_hooks()
        now = self.resources.clock()
        if self.record.interactive:
            self._plan_probe(now)
            self._misfit.saw(self.profile, self.reading, now)
        status = self._status(now)
        if self.reports.awaited:
            await self._seek_report(status, now)
        status = self._with_background(status, now)
        if status.dialog and (self._awaits_hook(now) or self._awaits_redraw(status.dialog, now)):
            self.look_soon()
            return
        screen = self.reading.text if self.reading else ""
        if status.state == "stuck" and not self.reading and not (self.told and self.told.state == "stuck"):
            screen = await self._last_output()
        if status.dialog:
            routine = bool(self.reading and self.reading.routine)
            unallowed = None if routine else self._judge(status.dialog)
            status = replace(status, allowed=not unallowed, unallowed=unallowed or Unallowed())
        self._tell(status, screen=screen, attended=self.attended)

    async def report_exit(self, status: int | None, *, lost: bool) -> None:
        """Tells of its last report, and then of its end."""
        self.hear_hooks()
        if self.reports.awaited:
            await self.reports.collect(None, interactive=self.record.interactive, busy=False)
        if self.reports.awaited:
            await self._check_worktree()
        output = "" if lost else await self._last_output()
        last = self.reading.text if self.reading else ""
        parting = output if self.reports.awaited else ""
        ended = read_parting(self.profile.screen, parting, failed=bool(status))
        if status and (refused := refused_options(self.record.command, parting)):
            ended = AgentStatus("gone", refused)
        self._tell(ended, screen=output or last, exit_status=status, pane_lost=lost)
        self.gone = True

    def _tell(self, status: AgentStatus, **more: Any) -> None:
        conversation = self.hooks.conversation or self.record.conversation
        more |= {"conversation": conversation, "progressed": self._changed_at > self.record.began}
        if not self.followed or (self.told and (status, more) == self._last_known):  # As at most ticks.
            return
        self._last_known = (status, more)
        status = replace(status, **more)
        gist = replace(
            status, screen="", detail=status.dialog.fingerprint if status.dialog else "", dialog=None
        )
        if gist != self.told:
            self.told = gist
            self.resources.tell(AgentSeen(self.launch.number, status))

    async def _last_output(self) -> str:
        capture = self.pane and await panes.capture(
            self.resources.server, self.pane, panes.LAST_OUTPUT, even_dead=True
        )
        return plain_screen(capture.text).lstrip("\n") if capture else ""

    async def _seek_report(self, status: AgentStatus, now: float) -> None:
        assert self.pane
        if status.state == "idle" and self.profile.transcript and not self.unprompted:
            self.reports.copy_from_transcript(self.profile)
        busy = status.state in ("starting", "working")
        await self.reports.collect(self.pane.pid, interactive=self.record.interactive, busy=busy)
        if self.reports.passed_on:
            self.prompted()  # It found the prompt file by itself.
        elif status.state in ("idle", "error") and not self._idle_checked and now > self.read_since + 0.5:
            self._idle_checked = True
            self.resources.spawn(self._check_worktree())

    def prompted(self) -> None:
        self.unprompted = False
        self.exchange.discard(self.exchange.first_message)

    def _judge(self, dialog: Dialog) -> Unallowed | None:
        if self.record.confined and dialog.kind in ("permission", "trust"):
            return None
        request = None if self._behind else self.hooks.pending_request(dialog)
        # A dialog that waits is looked at on every tick.
        if (facts := (dialog.fingerprint, request, self.resources.rules_stamp)) != self._judged:
            self._judged = facts
            self._verdict = self.resources.judge(self.launch, self.exchange.worktree, request)
        return self._verdict

    def _awaits_redraw(self, dialog: Dialog, now: float) -> bool:
        """Its hooks can tell that a dialog was answered while the screen still shows it."""
        was_asked = self._judged and self._judged[0] == dialog.fingerprint and self._judged[1]
        if not was_asked or self.hooks.pending_request(dialog):
            self._answered_at = None
            return False
        self._answered_at = self._answered_at or now
        return now - self._answered_at < HOOK_LAG

    def _awaits_hook(self, now: float) -> bool:
        if now - self.read_since >= HOOK_LAG:
            return False
        started = self._last_started
        if self.record.confined:  # A hook of its own may be about to answer.
            return bool(self.hooks.turns)
        return bool(started and not self.resources.judge(self.launch, self.exchange.worktree, started))

    def _status(self, now: float) -> AgentStatus:
        if self.hooks.flood:
            return AgentStatus("stuck", self.hooks.flood)
        status = self.health.status(now)
        if not self.record.interactive:
            return status
        if status.state in ("idle", "working") and self._awaits_history():
            return AgentStatus("starting")
        if self.unprompted and self.reading and self.reading.box and not self.reading.dialog:
            if self.deaf:
                return AgentStatus("stuck", f"it did not take its prompt ({self.deaf})")
            if status.state == "idle" and now - self.read_since < self.resources.settings.watch.nudge_after:
                return AgentStatus("starting")
        if status.state in TROUBLED and not self._inactive:
            status = AgentStatus("working")
        if status.state == "working" and self.pane and self.reading and self.reading.text:
            return self._stillness.status(self.reading, self.pane.pid) or status
        return status

    def _awaits_history(self) -> bool:
        """Some show their input box before the conversation, and drop a message that comes in between."""
        if self._loading:
            shown, age = self.profile.history_shown, time.monotonic() - self.record.began_monotonic
            is_there = self.reading and shown.search(self.reading.text)
            self._loading = shown.pattern != NEVER and not is_there and age < HISTORY_WITHIN
        return self._loading

    async def loses_nothing(self, reading: Reading) -> bool:
        """Whether it holds no dialog and no unsent text."""
        return not (reading.state == "working" or reading.form or reading.draft or self.unprompted)

    def given_input(self) -> None:
        """A message or an answer has gone in, so what was known of its screen no longer holds."""
        self.health.prompted(self.resources.clock())
        self._stillness.stirred()
        self.capture = None

    def _with_background(self, status: AgentStatus, now: float) -> AgentStatus:
        """An agent that owes a report may rest while a job of its own works, for `step_timeout` in all."""
        watch = self.resources.settings.watch
        if not self.reports.awaited:
            self._job_seconds = 0
        rests = status.state == "idle" and not status.question and self.reports.awaited
        if not rests or self._job_seconds >= watch.step_timeout:
            return status
        if not self._seeking_job or self._seeking_job.done():
            # The first look is short, so that its answer comes before a nudge would. While none finds a job,
            # they are needed only as often as a nudge can come.
            longest = max(JOB_LOOK, 0 if self._job_works else watch.nudge_after / 6)
            span = min(max(3 * (now - self.read_since), 0.5), watch.nudge_after / 3, longest)
            self._seeking_job = self.resources.spawn(self._seek_job(span))
        return (
            AgentStatus("working", "waits for a background job", background=True)
            if self._job_works
            else status
        )

    async def _seek_job(self, span: float) -> None:
        assert self.pane
        began, executor = self.resources.clock(), self.resources.executor
        works = await activity.tools_work(
            executor, self.program_pid, span, animated=False, share=activity.JOB_AT_WORK
        )
        if works:
            self._job_seconds += self.resources.clock() - (self._job_seen if self._job_works else began)
        self._job_works, self._job_seen = works, self.resources.clock()
        if works and self.told and self.told.state == "idle":
            self.look_soon()

    def _plan_probe(self, now: float) -> None:
        """Only a probe that finds no activity makes an agent silent or stuck, so one starts early."""
        watch = self.resources.settings.watch
        span = min(max(min(watch.silent_after, watch.stuck_after) / 4, 0.5), 60)
        if (ahead := self.health.status(now + span).state) not in TROUBLED:
            self._inactive = False
        elif not self._probing or self._probing.done():
            # A loop that the hooks show comes with no warning.
            sudden = self.health.status(now).state in TROUBLED and not self._inactive
            self._probing = self.resources.spawn(
                self._probe(min(span, 1) if sudden else span, ahead == "stuck")
            )

    async def _probe(self, span: float, animated: bool) -> None:
        """Looks for activity. A tool at work excuses the agent for `step_timeout` at most."""
        assert self.pane
        computing = await activity.tools_work(
            self.resources.executor, self.program_pid, span, animated=animated
        )
        edited = await self._check_worktree()
        now, watch = self.resources.clock(), self.resources.settings.watch
        if edited or self._excused_since is None:
            self._excused_since = now
        if computing and now - self._excused_since < watch.step_timeout:
            self.health.progressed(now)
        elif edited and (age := time.time() - self._changed_at) < watch.stuck_after:
            self.health.progressed(now - max(age, 0))
        self._inactive = self.health.status(now).state in TROUBLED

    async def _last_edit(self) -> float:
        await self._check_worktree()
        return self._changed_at

    async def _check_worktree(self) -> bool:
        before = self._changed_at
        git = self.resources.worktree(self.record.launch, JobSettings.of(self.resources.settings)).git
        self._changed_at = max(before, await blocking(activity.last_change, git))
        return self._changed_at > before


def _gist(reading: Reading | None) -> tuple[str, str] | None:
    return (reading.state, reading.dialog.fingerprint if reading.dialog else "") if reading else None
