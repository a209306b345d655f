"""Follows one session through the agent's messages, and says what is to be shown and recorded."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from ....agents.hooks import TIMINGS
from ....agents.screen.dialogs import fingerprint
from .tool_calls import ToolCall
from .untrusted import LONGEST_TEXT, ending, shown, shown_line, string, table, tables
from .wire import ClientSetup

MOST_CALLS = 256
LAST_WORDS = 1200
PLAN_MARKS = {"completed": "✓", "in_progress": "▸"}
STOPPED = {
    "cancelled": "Interrupted.",
    "max_tokens": "It stopped at its limit of tokens.",
    "max_turn_requests": "It stopped at its limit of requests.",
}

PassageKind = Literal["told", "said", "thought", "tool", "output", "failure", "asked", "note", "fault"]


@dataclass(frozen=True)
class Passage:
    kind: PassageKind
    text: str


class Conversation:
    def __init__(
        self, setup: ClientSetup, show: Callable[[Passage], None], hook: Callable[[dict[str, Any]], None]
    ) -> None:
        self._setup, self._show, self._hook = setup, show, hook
        self._calls: dict[str, ToolCall] = {}
        self._voice: PassageKind = "said"
        self._words = self._plan = self._last_chunk = ""
        self.in_turn = self.retrying = False
        self.fault = self.last_words = self.context = ""
        self.progress = 0

    @property
    def unfinished(self) -> Passage:
        """The message that is still coming."""
        return Passage(self._voice, shown(self._words).strip())

    @property
    def running(self) -> str:
        calls = [call for call in self._calls.values() if call.announced and not call.over]
        return calls[-1].headline if calls else ""

    def begin_turn(self, text: str) -> None:
        self.add(Passage("told", shown(text).strip()))
        self.in_turn, self.last_words, self._last_chunk = True, "", ""
        self._advance()
        self._hook({"hook_event_name": "UserPromptSubmit"})

    def end_turn(self, reason: str = "", error: str = "") -> None:
        self._finish_message()
        if not error and self._setup.failed and re.search(self._setup.failed, self._last_chunk):
            self.fault = shown_line(self._last_chunk, LAST_WORDS)
        else:
            self.fault = error or ("The model refused to go on." if reason == "refusal" else "")
            if self.fault or reason in STOPPED:
                self._show(Passage("fault", self.fault) if self.fault else Passage("note", STOPPED[reason]))
        self.in_turn = self.retrying = False
        self.last_words = self.last_words if reason == "end_turn" else ""
        self._calls.clear()
        self._hook({"hook_event_name": "Stop"})

    def add(self, passage: Passage) -> None:
        self._finish_message()
        self._show(passage)

    def take(self, update: dict[str, Any]) -> ToolCall | None:
        """Returns the call that the update has completed, if any."""
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                self._hear("said", string(table(update.get("content")).get("text")))
            case "agent_thought_chunk":
                self._hear("thought", string(table(update.get("content")).get("text")))
            case "tool_call" | "tool_call_update":
                return self._follow(self.call(update), string(update.get("status")))
            case "plan":
                steps = [
                    f"{PLAN_MARKS.get(string(step.get('status')), '·')} {shown_line(step.get('content'))}"
                    for step in tables(update.get("entries"))[:50]
                ]
                if (plan := "\n".join(steps)) != self._plan:
                    self._plan = plan
                    self.add(Passage("note", plan))
                    self._advance()
            case "notice":
                self.add(Passage("note", shown_line(update.get("title") or update.get("message"))))
            case "usage_update":
                used, size = update.get("used"), update.get("size")
                if isinstance(used, int) and isinstance(size, int) and 0 < used <= size:
                    self.context = f"{used * 100 // size}% of context"
        return None

    def notice_retry(self, params: dict[str, Any]) -> None:
        """Agents tell of one in notifications of their own."""
        if params.get("active") is False:
            self.fault, self.retrying = "", False
        else:
            keys = ("errorMessage", "message", "detail", "category")
            self._retry(" ".join(filter(None, (string(params.get(key)) for key in keys))))

    def call(self, update: dict[str, Any]) -> ToolCall:
        name = string(update.get("toolCallId"))
        call = self._calls.get(name)
        # An id may be used again, and must not bring an earlier call's input with it.
        if not call or not name or (call.over and update.get("sessionUpdate") != "tool_call_update"):
            call = self._calls[name] = ToolCall(self._setup)
        if len(self._calls) > MOST_CALLS:
            del self._calls[next(iter(self._calls))]
        call.patch(update)
        return call

    def _follow(self, call: ToolCall, status: str) -> ToolCall | None:
        ends = status in ("completed", "failed")
        if call.over or not (ends or status == "in_progress" or call.given or call.announced):
            return None
        self.fault, self.retrying = "", False  # The hooks tell of its progress, and of its loops.
        if not call.announced:
            call.announced = True
            self._finish_message()
            self.last_words = self._last_chunk = ""
        if not call.action and (call.commands or ends or status == "in_progress"):
            call.action = fingerprint(json.dumps([call.kind, call.given or call.headline], sort_keys=True))
            self._hook({"hook_event_name": "PreToolUse", "tool_name": "tool", "tool_input": call.action})
        if not ends:
            return None
        call.over, failed, output = True, status == "failed", shown(ending(call.output, LONGEST_TEXT)).strip()
        self.add(Passage("failure" if failed else "tool", call.headline))
        if output and (failed or call.commands):
            self._show(Passage("output", output))
        name = "PostToolUseFailure" if failed else "PostToolUse"
        self._hook(
            {
                "hook_event_name": name,
                "tool_name": "tool",
                "tool_input": call.action,
                "tool_response": fingerprint(TIMINGS.sub("", output)),
            }
        )
        call.fields |= {"content": None, "rawOutput": None}  # They can be large.
        return None if failed else call

    def _hear(self, voice: PassageKind, text: str) -> None:
        if not text:
            return
        if self._setup.retrying and re.search(self._setup.retrying, text[:LAST_WORDS]):
            self._retry(text)
            return
        in_word = not (text[0].isspace() or self._words[-1:].isspace())  # It may be a secret.
        if voice != self._voice or len(self._words) >= LONGEST_TEXT * (0.75 if in_word else 0.5):
            self._finish_message()
        self._voice, self._words = voice, self._words + text
        self._last_chunk = text[:LAST_WORDS]
        if self.in_turn:
            self._advance()

    def _retry(self, words: str) -> None:
        if self.in_turn:
            if not self.retrying:
                self.add(Passage("fault", shown_line(words) or "It tries a request again."))
            self.fault, self.retrying = shown_line(words), True

    def _finish_message(self) -> None:
        passage, words, self._words = self.unfinished, self._words, ""
        if passage.text:
            self._show(passage)
            if passage.kind == "said":
                self.last_words = shown(ending(words, LAST_WORDS)).strip()

    def _advance(self) -> None:
        self.progress, self.fault, self.retrying = self.progress + 1, "", False
