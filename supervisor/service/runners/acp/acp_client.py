"""Holds one agent's session: its turns, its requests, and the orders of the supervisor and of a person."""

import asyncio
import contextlib
import re
import signal
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ....agents.allowlist import is_allowed
from ....agents.reading_commands import ShellPlace
from ....agents.states import Dialog
from ....errors import Refusal
from .agent_process import AgentProcess
from .agent_requests import (
    AgentRequest,
    FormRequest,
    PermissionRequest,
    Response,
    UnaskedCommand,
    new_dialog,
    option_named,
)
from .conversation import Conversation, Passage
from .handshake import LOGIN_NEEDED, Handshake, error_words
from .records import Records
from .sdk import Connection, RequestError
from .tool_calls import ToolCall
from .untrusted import string, table
from .usage_lines import UsageCounter
from .wire import FINISHES_WITHIN, LONGEST_LINE, ClientOrder, ClientSetup, ClientState, why_not_free

MOST_REQUESTS = 64
TOO_LONG = Passage("fault", f"A message is over the limit of {LONGEST_LINE >> 20} MiB, and is skipped.")


class AcpClient:
    def __init__(
        self,
        setup: ClientSetup,
        agent: AgentProcess,
        show: Callable[[Passage], None],
        changed: Callable[[], None],
    ) -> None:
        self.setup, self.agent, self.records = setup, agent, Records(setup)
        self._show, self._changed = show, changed
        self.conversation = Conversation(setup, self._add, self.records.hook)
        self.connection = Connection(self._handle, agent)
        self.handshake = Handshake(self.connection, setup)
        agent.on_skip = lambda: self.conversation.add(TOO_LONG)
        self.queued: deque[str] = deque()  # A second prompt would cancel the turn, or be refused.
        self.turn_began = 0.0
        self.has_draft: Callable[[], bool] = bool
        self._wake, self._resting = asyncio.Event(), asyncio.Event()
        self._requests: dict[AgentRequest, asyncio.Future[Response]] = {}
        self._usage: UsageCounter | None = None
        self._early_usage: dict[str, Any] = {}
        self._obstacle: Dialog | None = None  # Why no session can be had.
        self._ready = self._prompted = self._needs_login = self._interrupted = False
        self._watches_commands = setup.allowed is not None
        self._signs_of_life, self._answered = 0, ""
        self._delivered: int | None = None
        self._cancelling: asyncio.Task[None] | None = None

    @property
    def state(self) -> ClientState:
        talk, request = self.conversation, next(iter(self._requests), None)
        commands, folder = request.runs if isinstance(request, PermissionRequest) else ((), "")
        busy = talk.in_turn or bool(self.queued)
        fault_holds = not self.queued if self._ready else self._needs_login
        return ClientState(
            phase="starting" if not self._ready else "working" if busy else "idle",
            agent_pid=self.agent.pid,
            conversation=self.handshake.session or None,
            dialog=request.dialog if request else self._obstacle,
            commands=commands,
            command_folder=folder,
            fault=talk.fault if fault_holds else "",
            needs_login=self._needs_login and fault_holds,
            retrying=talk.retrying and not self.queued,
            last_words=talk.last_words,
            can_resume=bool(self.handshake.resumes_by),
            has_draft=self.has_draft(),
            signs_of_life=self._signs_of_life,
            progress=talk.progress,
            delivered=self._delivered,
        )

    async def converse(self) -> None:
        """Returns if no session can be had. The pane then stays, with the reason."""
        setup, talk = self.setup, self.conversation
        self.records.hook({"hook_event_name": "SessionStart", "transcript_path": setup.log_file})
        whole = self.records.read(setup.prompt_file)
        note = self.records.read(setup.resume_file) if setup.resume_file else whole
        try:
            await self.handshake.open()
        except Refusal as refusal:
            self._obstacle = new_dialog("setup", str(refusal))
        except RequestError as error:
            talk.end_turn(error=error_words(error))
            self._needs_login = error.code == LOGIN_NEEDED or bool(re.search(setup.login, talk.fault))
            if not self._needs_login:  # It may pass, and the supervisor knows when to start it again.
                self.agent.give_up(f"Error: {talk.fault}")
        else:
            resumed = bool(setup.conversation) and not self.handshake.not_resumed
            if not (resumed or setup.prompted):  # A new conversation would know nothing of the ticket.
                self.agent.give_up(f"It cannot resume ({self.handshake.not_resumed}).")
                return
            if setup.conversation:
                why = self.handshake.not_resumed
                talk.add(
                    Passage("note", f"It cannot resume ({why}), and starts anew." if why else "Resumed.")
                )
            self.records.hook({"hook_event_name": "SessionStart", "session_id": self.handshake.session})
            counters = self.records.counters(self.handshake.session, resumed=resumed)
            self._usage = UsageCounter(setup.token_counts, counters)
            self._count(lambda usage: usage.update(self._early_usage, replayed=True))
            if setup.prompted:
                self.queued.appendleft(_as_message(note if resumed else _anew(whole, note)))
            self._ready = True
        self._changed()
        while self._ready:
            self._wake.clear()
            while self.queued and self._ready:
                await self._take_turn()
            self._resting.set()
            await self._wake.wait()

    async def _take_turn(self) -> None:
        self._resting.clear()
        if self._prompted and not self.setup.confined:  # It may have left its mode, and stopped asking.
            try:
                await self.handshake.set_mode(again=True)
            except Refusal as refusal:
                self._obstacle, self._ready = new_dialog("setup", str(refusal)), False
                self.queued.clear()
                self._changed()
        if not self.queued:
            return
        text, talk = self.queued.popleft(), self.conversation
        self._prompted, self._needs_login = True, False
        self.turn_began = time.monotonic()
        talk.begin_turn(text)
        self._changed()
        prompt = {"sessionId": self.handshake.session, "prompt": [{"type": "text", "text": text}]}
        try:
            response = table(await self.connection.send_request("session/prompt", prompt))
        except RequestError as error:
            self._needs_login = error.code == LOGIN_NEEDED and "auth" in str(error).lower()
            talk.end_turn(*(("cancelled", "") if self._interrupted else ("", error_words(error))))
        else:
            self._count(lambda usage: usage.turn_ended(response))
            talk.end_turn("cancelled" if self._interrupted else string(response.get("stopReason")))
        self._interrupted = False
        self._withdraw_requests()
        self._changed()

    async def check_life(self) -> None:
        """A slow model sends nothing. A live agent still answers, if only that it knows no such call."""
        while True:
            before = self._signs_of_life
            await asyncio.sleep(self.setup.ping_after)
            if self.conversation.in_turn and self._signs_of_life == before:
                with contextlib.suppress(RequestError):
                    await self.connection.send_request("_wavedeck/ping", {})
                self._signs_of_life += 1

    async def obey(self, order: ClientOrder) -> None:
        state = self.state
        if order.do == "deliver" and order.number != self._delivered:
            if why := why_not_free(state):
                raise Refusal(why)
            self._delivered = order.number
            self.say(_as_message(order.text))
        elif order.do == "finish":
            self.queued.clear()
            self.interrupt()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._resting.wait(), FINISHES_WITHIN if self._ready else 0)
        elif order.fingerprint and (mark := f"{order.fingerprint}:{order.do}") != self._answered:
            self.answer(order.fingerprint, order.do, order.text)
            self._answered = mark

    def say(self, text: str) -> None:
        if self.conversation.retrying:
            self.interrupt()
        self.queued.append(text)
        self._wake.set()
        self._changed()

    def answer(self, fingerprint: str, choice: str, text: str = "") -> None:
        request = next(iter(self._requests), None)
        if not request and (self._obstacle or self.conversation.fault):
            raise Refusal("No answer can put this right. Do as it says, and then restart the agent.")
        if not request or request.dialog.fingerprint != fingerprint:
            what = "has changed" if request else "has gone"
            raise Refusal(f"The dialog {what}, so it was not answered. Look at the agent's screen again.")
        named = option_named(request.dialog, text.strip())
        response = request.respond(choice, text.strip())
        denied = isinstance(request, PermissionRequest) and request.is_refusal(response or {})
        verdict = "Denied." if denied or choice == "reject" else f"Answered: {named}" if text else "Approved."
        self.conversation.add(Passage("note", verdict))
        if response is not None:
            self._requests.pop(request).set_result(response)
        if denied or choice == "reject":
            # A refusal has no room for its reason, which can only come as the next prompt.
            # The cancellation gets there first, so the agent does not ask its model what to do instead.
            self.interrupt()
        elif isinstance(request, UnaskedCommand):
            self.agent.signal(signal.SIGCONT)
        self._show_dialog()

    def interrupt(self) -> None:
        async def cancel() -> None:
            with contextlib.suppress(ConnectionError):
                await self.connection.send_notification(
                    "session/cancel", {"sessionId": self.handshake.session}
                )

        if self.conversation.in_turn:
            self._interrupted = True
            self._cancelling = asyncio.create_task(cancel())
        self._withdraw_requests()
        self._changed()

    def _withdraw_requests(self) -> None:
        for request in [each for each in self._requests if not isinstance(each, UnaskedCommand)]:
            self._requests.pop(request).set_result(request.cancelled)

    async def _handle(self, method: str, given: object, is_notification: bool) -> Response | None:
        params = table(given)
        self._signs_of_life += 1
        if is_notification:
            if method == "session/update":
                self._take(table(params.get("update")), params.get("sessionId"))
            elif "retry" in method:
                self.conversation.notice_retry(params)
            self._changed()
            return None
        if method == "session/request_permission":
            call = self.conversation.call(table(params.get("toolCall")))
            call.asked, request = True, PermissionRequest(call, params.get("options"))
            self._watches_commands &= call.kind != "execute" and "command" not in call.given
            if request.can_approve and not self._interrupted and (self.setup.confined or call.is_routine):
                return request.respond("approve")
            return await self._put(request)
        if method == "elicitation/create":
            is_form = params.get("mode", "form") == "form"
            return await self._put(FormRequest(params)) if is_form else {"action": "decline"}
        raise RequestError.method_not_found(method)

    async def _put(self, request: AgentRequest) -> Response:
        if self._interrupted or len(self._requests) >= MOST_REQUESTS:
            return request.cancelled
        answered = self._ask(request)
        try:
            return await asyncio.shield(answered)
        finally:
            if self._requests.pop(request, None):  # The agent has taken it back.
                self._show_dialog()

    def _ask(self, request: AgentRequest) -> asyncio.Future[Response]:
        self._requests[request] = answered = asyncio.get_running_loop().create_future()
        if len(self._requests) == 1:
            self._show_dialog()
        return answered

    def _show_dialog(self) -> None:
        if request := next(iter(self._requests), None):
            self.conversation.add(Passage("asked", request.dialog.text))
        self._changed()

    def _take(self, update: dict[str, Any], session: object) -> None:
        own = session == self.handshake.session or not self._prompted
        if own:
            self.handshake.note(update)
        if not self._prompted:  # A replay of what is long done.
            if update.get("sessionUpdate") == "usage_update":
                self._early_usage = update
            return
        if own:
            self._count(lambda usage: usage.update(update, replayed=False))
        if (call := self.conversation.take(update)) and self._ran_unasked(call):
            self._watches_commands = False
            self.agent.signal(signal.SIGSTOP)
            self._ask(UnaskedCommand(self.setup.agent, call))

    def _ran_unasked(self, call: ToolCall) -> bool:
        if not self._watches_commands or call.asked:
            return False
        place, allowed = ShellPlace.at(Path(self.setup.folder)), self.setup.allowed or []
        if not call.commands:
            return call.kind == "execute" or (call.kind == "other" and "command" in call.given)
        return not all(is_allowed(command, allowed, place) for command in call.commands)

    def _count(self, read: Callable[[UsageCounter], dict[str, Any] | None]) -> None:
        if self._usage and self.setup.counts_usage:
            self._usage.model = self.handshake.model
            if line := read(self._usage):
                self.records.usage(line, self._usage.counters)

    def _add(self, passage: Passage) -> None:
        self.records.log(passage)
        self._show(passage)


def _anew(whole: str, note: str) -> str:
    """The note may hold messages that it has not had."""
    return whole if note == whole else f"{whole}\n\n{note}"


def _as_message(text: str) -> str:
    """Only a person in the pane means one of the agent's own commands."""
    return f"Message: {text}" if text.lstrip().startswith(("/", "!")) else text
