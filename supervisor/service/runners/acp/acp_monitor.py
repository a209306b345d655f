"""One launch of an ACP agent. Its state is asked of its client, and never read from the pane."""

import asyncio
import contextlib
from dataclasses import replace
from typing import Any

from ....agents.health import Health
from ....agents.hooks import HookEvent
from ....agents.profile import ScreenRules
from ....agents.screen.reading import Reading, last_question, login_dialog, read_fault, read_parting
from ....agents.states import AgentStatus, Dialog, Unallowed
from ....errors import Refusal
from ....json_records import from_json, to_json
from ..exchange import read_end
from ..terminal.monitor import Monitor
from .client_command import last_state_file, socket_of
from .wire import LONGEST_LINE, SIGN_IN, ClientOrder, ClientReply, ClientState

PATIENCE = 3.0
FRESH_FOR = 0.5


class NoClient(Refusal):
    def __init__(self) -> None:
        super().__init__("The agent has exited, or does not answer.")


class ProtocolHealth(Health):
    def output(self, now: float) -> None:
        """What the pane writes is the client's, and says nothing of the agent."""

    def alive(self, now: float) -> None:
        super().output(now)


class AcpMonitor(Monitor):
    health: ProtocolHealth
    _asked_at = 0.0

    def reset_health(self) -> None:
        self.state = ClientState()
        self.health, self.reading = (
            ProtocolHealth(self.resources.settings.watch, self.resources.clock()),
            None,
        )

    @property
    def program_pid(self) -> int:
        return self.state.agent_pid or super().program_pid

    async def order(self, order: ClientOrder) -> ClientReply:
        try:
            async with asyncio.timeout(PATIENCE):
                path = socket_of(self.resources.project, self.launch)
                reader, writer = await asyncio.open_unix_connection(path, limit=LONGEST_LINE)
                with contextlib.closing(writer):
                    writer.write(to_json(order).encode() + b"\n")
                    reply = from_json(ClientReply, await reader.readline())
        except (OSError, ValueError):
            raise NoClient from None
        self._take(reply.state)
        return reply

    def last_state(self) -> ClientState | None:
        """What a client leaves when its agent has exited."""
        with contextlib.suppress(ValueError):
            return from_json(ClientState, read_end(last_state_file(self.exchange, self.launch)))
        return None

    async def look(self) -> bool:
        """A client that does not answer may be starting or frozen. Its pane tells of its end."""
        with contextlib.suppress(NoClient):
            await self.order(ClientOrder())
        self._asked_at = self.resources.clock()
        return True

    async def update(self) -> None:
        if self.resources.clock() - self._asked_at > FRESH_FOR:
            await self.look()
        await super().update()

    def _take(self, state: ClientState) -> None:
        now, before, self.state = self.resources.clock(), self.state, state
        if state.signs_of_life != before.signs_of_life:
            self.health.alive(now)
        if state.progress != before.progress:
            self.health.progressed(now)
        if state.phase == "starting" and not (state.dialog or state.fault):
            return
        reading, last = read_state(self.profile.screen, state), self.reading
        if not last or (reading.state, reading.dialog) != (last.state, last.dialog):
            self.read_since, self._idle_checked, self._excused_since = now, False, None
            self._job_works = False
        self.reading = reading
        self.health.saw(reading, now)

    def _judge(self, dialog: Dialog) -> Unallowed | None:
        state = self.state
        if dialog.kind != "permission" or not state.commands or dialog != state.dialog:
            unknown = self.resources.judge(self.launch, self.exchange.worktree, None)
            return unknown and replace(unknown, why_none="it is not plainly a request to run a command")
        if (facts := (dialog.fingerprint, None, self.resources.rules_stamp)) != self._judged:
            requests = (
                HookEvent("request", command=each, folder=state.command_folder) for each in state.commands
            )
            verdicts = [
                it
                for each in requests
                if (it := self.resources.judge(self.launch, self.exchange.worktree, each))
            ]
            patterns = tuple(dict.fromkeys(pattern for each in verdicts for pattern in each.patterns))
            hopeless = next((each for each in verdicts if not each.patterns), None)
            self._judged = facts
            self._verdict = hopeless or (replace(verdicts[0], patterns=patterns) if verdicts else None)
        return self._verdict

    async def loses_nothing(self, reading: Reading) -> bool:
        state = (await self.order(ClientOrder())).state
        return state.can_resume and state.phase == "idle" and not (state.dialog or state.has_draft)

    def _awaits_hook(self, now: float) -> bool:
        return False

    def _tell(self, status: AgentStatus, **more: Any) -> None:
        if "exit_status" in more:
            self.state = (last := self.last_state()) or self.state
            words = last.last_words if last and self.reports.awaited else ""
            status = read_parting(self.profile.screen, words, failed=bool(more["exit_status"]))
        self.hooks.conversation = self.state.conversation
        super()._tell(status, **more)


def read_state(rules: ScreenRules, state: ClientState) -> Reading:
    """The protocol has no word for a limit or an outage, so those are told from the error's text."""
    if state.dialog:
        return Reading("prompt", "acp", state.dialog, text=state.dialog.text)
    if state.fault:
        reading = read_fault(rules, state.fault, "acp")
        if reading.dialog or state.needs_login:
            reading.dialog = login_dialog(f"{state.fault[:120].rstrip('.')}. {SIGN_IN}")
        reading.outage |= state.retrying and reading.state == "error" and not reading.dialog
        return replace(reading, retrying=state.retrying, text=state.fault)
    if state.phase == "idle":
        return Reading("idle", "acp", question=last_question(rules, state.last_words), text=state.last_words)
    return Reading("working", "acp", box=True, text=state.last_words)
