"""Reads what an agent's hooks append to hooks.jsonl: one JSON object a line, in Claude Code's terms."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from .allowlist import LONGEST_COMMAND
from .screen.dialogs import FRAME, fingerprint
from .states import Dialog

HookKind = Literal["session", "turn-start", "tool-start", "request", "tool-end", "turn-end"]
HOOK_KINDS: dict[str, HookKind] = {
    "SessionStart": "session",
    "UserPromptSubmit": "turn-start",
    "PreToolUse": "tool-start",
    "PermissionRequest": "request",
    "PostToolUse": "tool-end",
    "PostToolUseFailure": "tool-end",
    "Stop": "turn-end",
    "StopFailure": "turn-end",
    "Interrupt": "turn-end",
}
CONVERSATION = re.compile(r"\w[\w.-]{0,127}", re.ASCII)  # It goes on a command line.
TIMINGS = re.compile(r"\d+(?:\.\d+)? ?(?:ms|s|seconds)\b")
LAYOUT = re.compile(rf"[\s{FRAME}]+")
SHOWN_AT_LEAST = 60  # Characters of a command's head or tail that its dialog must show.
# For one launch. A long day's work comes to a small part of each.
MAX_LINE_BYTES = 2 << 20
MAX_HOOK_BYTES = 256 << 20
MAX_HOOK_LINES = 200_000
MAX_REQUESTS = 64
MAX_REFUSALS = 20
HOST = re.compile(r"[\w.:-]{1,253}", re.ASCII)


@dataclass(frozen=True, slots=True)
class HookEvent:
    kind: HookKind
    conversation: str | None = None
    command: str | None = None  # The whole text of a shell command.
    action: str = ""  # Equal for two calls of one tool with the same input.
    result: str = ""  # Equal for two calls that gave the same output.
    failed: bool = False
    folder: str = ""  # Where a command would run.
    source: str = ""  # Why a session has started, if that is said.
    leaves_jobs: bool = False  # The turn has ended with something running in the background.


def parse_hook(line: str | bytes) -> HookEvent | None:
    """None for a line that is blank, torn or of no interest."""
    try:
        payload = json.loads(line)
        name = payload["hook_event_name"]
        kind = HOOK_KINDS[name]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    session, tool, given = payload.get("session_id"), payload.get("tool_name"), payload.get("tool_input")
    command = given.get("command") if tool == "Bash" and isinstance(given, dict) else None
    command = command if isinstance(command, str) and len(command) <= LONGEST_COMMAND else None
    result = payload.get("error") or payload.get("tool_response")
    # A subagent's dialogs show in its parent's pane, but its turns and its failures are its own.
    if (subagent := payload.get("agent_id")) and kind in ("session", "turn-start", "turn-end"):
        return None
    return HookEvent(
        kind,
        session if isinstance(session, str) and CONVERSATION.fullmatch(session) and not subagent else None,
        command,
        fingerprint(repr((tool, command or given))) if tool else "",
        fingerprint(TIMINGS.sub("", repr(result))) if kind == "tool-end" else "",
        failed=name.endswith("Failure") and not subagent,
        source=str(payload.get("source") or "")[:20],
        leaves_jobs=bool(payload.get("background_tasks")),
        folder=str(given.get("workdir") or payload.get("cwd") or "") if command else "",
    )


def _refused_host(line: bytes) -> tuple[str, int] | None:
    """The sandbox writes these lines, but so can the agent."""
    with suppress(ValueError, RecursionError):
        match json.loads(line) if b'"HostRefused"' in line[:40] else None:
            case {"hook_event_name": "HostRefused", "host": str(host), "port": int(port)}:
                return (host, int(port)) if HOST.fullmatch(host) and 0 < port < 65536 else None
    return None


class Speakers:
    """Tells the agent's own events from those of an agent that it runs, which inherits the hooks' file."""

    def __init__(self) -> None:
        self._is_own: dict[str, bool] = {}
        self._busy = False  # In a turn, or over a background job.
        self._tools = 0

    def is_own(self, event: HookEvent) -> bool:
        name = event.conversation
        if name and name not in self._is_own:
            renamed = event.kind == "session" and not event.source and not self._tools
            free = not (self._is_own and (self._busy or self._tools))
            self._is_own[name] = free or renamed or event.source in ("clear", "compact")
        if name and not self._is_own[name]:
            return False
        if event.kind in ("turn-start", "turn-end"):
            self._busy, self._tools = event.kind == "turn-start" or event.leaves_jobs, 0
        elif event.kind in ("tool-start", "tool-end"):
            self._tools = max(self._tools + (1 if event.kind == "tool-start" else -1), 0)
        return True


class HookLog:
    """What the hooks of one launch have said so far."""

    def __init__(self) -> None:
        self.conversation: str | None = None
        self.turns = 0  # Messages that the agent has taken.
        self.skipped = 0  # Lines that were over the limit.
        self.flood = ""  # The limit that the whole file has passed, after which nothing in it is believed.
        self.refused: list[tuple[str, int]] = []  # The first hosts that its sandbox refused.
        self._speakers = Speakers()
        self._bytes = self._lines = 0
        self._torn: bytes | None = b""  # None within a line that is being skipped.
        self._requests: dict[str, HookEvent] = {}
        self._dialog_of: dict[str, str] = {}

    def feed(self, appended: bytes) -> list[HookEvent]:
        """Takes the bytes that were added to the file, and returns the events that they complete."""
        self._bytes, self._lines = self._bytes + len(appended), self._lines + appended.count(b"\n")
        if self._bytes > MAX_HOOK_BYTES:
            self.flood = f"its hooks wrote over the limit of {MAX_HOOK_BYTES >> 20} MiB"
        elif self._lines > MAX_HOOK_LINES:
            self.flood = f"its hooks wrote over the limit of {MAX_HOOK_LINES:,} lines"
        if self.flood:
            self._forget_requests()
            return []
        lines = self._whole_lines(appended)
        refused = filter(None, map(_refused_host, lines))
        self.refused = list(dict.fromkeys([*self.refused, *refused]))[:MAX_REFUSALS]
        events = list(filter(self._speakers.is_own, filter(None, map(parse_hook, lines))))
        for event in events:
            self.conversation = event.conversation or self.conversation
            self.turns += event.kind == "turn-start"
            if event.kind in ("request", "tool-end"):
                self._requests.pop(event.action, None)
                self._dialog_of.pop(event.action, None)
            if event.kind == "request":
                self._requests[event.action] = event
                if len(self._requests) > MAX_REQUESTS:
                    del self._requests[oldest := next(iter(self._requests))]
                    self._dialog_of.pop(oldest, None)
            elif event.kind in ("turn-start", "turn-end"):
                self._forget_requests()
        return events

    def _whole_lines(self, appended: bytes) -> list[bytes]:
        pieces = ((self._torn or b"") + appended).split(b"\n")
        if self._torn is None:
            del pieces[0]
        if not pieces:
            return []
        if overlong := [index for index, piece in enumerate(pieces) if len(piece) > MAX_LINE_BYTES]:
            self.skipped += len(overlong)
            self._forget_requests()  # The line may be the request that a dialog is really about.
        self._torn = None if len(pieces) - 1 in overlong else pieces[-1]
        return [piece for index, piece in enumerate(pieces[:-1]) if index not in overlong]

    def _forget_requests(self) -> None:
        self._requests.clear()
        self._dialog_of.clear()

    def pending_request(self, dialog: Dialog) -> HookEvent | None:
        """The request for the command that the dialog asks to run, if there can be no doubt of it."""
        # A request belongs to the first dialog that showed it: no hook says that one was approved.
        waiting = [
            request
            for action, request in self._requests.items()
            if self._dialog_of.get(action, dialog.fingerprint) == dialog.fingerprint
        ]
        if dialog.kind != "permission" or len(waiting) != 1 or not (command := waiting[0].command):
            return None
        shown, whole = LAYOUT.sub("", dialog.text), LAYOUT.sub("", command)
        if whole[:SHOWN_AT_LEAST] not in shown and whole[-SHOWN_AT_LEAST:] not in shown:
            return None
        self._dialog_of[waiting[0].action] = dialog.fingerprint
        return waiting[0]
