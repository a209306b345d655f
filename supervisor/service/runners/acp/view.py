"""The pane: a transcript that scrolls, and under it the agent's state, any dialog, and the input line."""

import asyncio
import contextlib
import os
import time
from collections import deque

from ....errors import Refusal
from . import drawing
from .acp_client import AcpClient
from .conversation import Passage
from .line_editor import LineEditor
from .untrusted import shown_line
from .wire import SIGN_IN, ClientState

FRAME = 0.1
READ_WITHIN = 0.3  # A key that comes sooner than this after a dialog was meant for something else.
KEPT_PASSAGES = 300
LIVE_ROWS = 12
SPINNER = "◐◓◑◒"


class View:
    client: AcpClient

    def __init__(self) -> None:
        self._passages: deque[Passage] = deque(maxlen=KEPT_PASSAGES)
        self._new: deque[Passage] = deque(maxlen=KEPT_PASSAGES)
        self._editor = LineEditor()
        self._above_cursor = 0  # The rows that the next frame replaces.
        self._drawn = self._complaint = ""
        self._dialog, self._dialog_since = "", 0.0
        self._answering = ""  # The dialog that was up when the draft was begun.
        self._due: asyncio.TimerHandle | None = None
        self._drawn_at = 0.0

    def show(self, passage: Passage) -> None:
        self._passages.append(passage)
        self._new.append(passage)
        self.changed()

    def has_draft(self) -> bool:
        return bool(self._editor.draft)

    def changed(self) -> None:
        self._draw_by(self._drawn_at + FRAME)

    def _draw_by(self, when: float) -> None:
        if not self._due or when < self._due.when():
            if self._due:
                self._due.cancel()
            self._due = asyncio.get_running_loop().call_at(when, self._draw)

    def resized(self) -> None:
        """tmux has wrapped the old rows anew, so there is no telling where they are."""
        _write("\x1b[H\x1b[2J\x1b[3J")
        self._new, self._above_cursor, self._drawn = self._passages.copy(), 0, ""
        self._draw()

    def typed(self, keys: bytes) -> None:
        self._complaint = ""
        for act in self._editor.feed(keys):
            if act == "began":
                self._answering = self._dialog if time.monotonic() > self._dialog_since + READ_WITHIN else ""
            elif act == "interrupt":
                if not self._editor.take():
                    self.client.interrupt()
            elif text := self._editor.take():
                self._enter(text)
        self._draw()

    def _enter(self, text: str) -> None:
        try:
            if self._answering:
                self.client.answer(self._answering, "answer", text)
            else:
                self.client.say(text)
        except Refusal as refusal:
            self._complaint = str(refusal)

    def close(self) -> None:
        _write(self._transcript(_size()[0]) + "\x1b[?2004l")

    def _transcript(self, width: int) -> str:
        """Takes the last frame away, and puts the new passages in its place."""
        rows = [row for passage in self._new for row in drawing.passage_rows(passage, width)]
        up, self._above_cursor = self._above_cursor, 0
        self._new.clear()
        # Row by row: tmux would copy a screen that is cleared from its top into the history.
        return "\r\x1b[2K" + "\x1b[A\x1b[2K" * up + "".join(f"{row}\r\n" for row in rows)

    def _draw(self) -> None:
        if self._due:
            self._due.cancel()
        self._due, self._drawn_at = None, time.monotonic()
        (width, height), state = _size(), self.client.state
        if (dialog := state.dialog.fingerprint if state.dialog else "") != self._dialog:
            self._dialog, self._dialog_since = dialog, self._drawn_at
        row, column = drawing.input_row(self._editor.draft, self._editor.cursor, _hint(state), width)
        rows = [*self._live_rows(state, width), row][-max(height - 1, 1) :]
        frame = "\r\n".join(rows) + f"\r\x1b[{column}C"
        if self._new or frame != self._drawn:
            _write(self._transcript(width) + frame)
            self._above_cursor, self._drawn = len(rows) - 1, frame
        if state.phase == "working" and not state.dialog:
            self._draw_by(self._drawn_at + 1)

    def _live_rows(self, state: ClientState, width: int) -> list[str]:
        client, talk = self.client, self.client.conversation
        rows = drawing.passage_rows(talk.unfinished, width)[-LIVE_ROWS:] if talk.unfinished.text else []
        if state.dialog and state.phase == "starting":
            rows += drawing.passage_rows(Passage("fault", state.dialog.text), width)
        elif state.dialog:
            asked = Passage("asked", state.dialog.text)
            # Said again, or the options would seem to be another's.
            if rows or not self._passages or self._passages[-1] != asked:
                rows += drawing.passage_rows(asked, width)
            rows += drawing.dialog_rows(state.dialog, width)
        for text in client.queued:
            rows.append(
                drawing.paint(drawing.fitting(f"  next: {shown_line(text)}", width - 1), drawing.FAINT)
            )
        if self._complaint:
            rows += drawing.passage_rows(Passage("fault", self._complaint), width)
        about = " · ".join(filter(None, (client.handshake.title, client.handshake.model, talk.context)))
        return [*rows, "", drawing.rule_row(*self._status(state), about, width)]

    def _status(self, state: ClientState) -> tuple[str, str]:
        if state.dialog:
            return "Waits for you", drawing.YELLOW
        if state.phase != "working":
            return ("Failed", drawing.RED) if state.fault else (state.phase.title(), drawing.GREEN)
        seconds = int(time.monotonic() - self.client.turn_began)
        took = f"{seconds // 60}m {seconds % 60:02}s" if seconds >= 60 else f"{seconds}s"
        doing = "Tries again" if state.retrying else self.client.conversation.running or "Working"
        return f"{SPINNER[seconds % len(SPINNER)]} {took} {doing}", drawing.CYAN


def _hint(state: ClientState) -> str:
    if state.phase == "starting":
        return SIGN_IN if state.needs_login else ""
    if state.dialog:
        return f"Type {'a number' if state.dialog.options else 'the answer'} and Enter · ctrl+c interrupts"
    return (
        "Type a message for after this turn · ctrl+c interrupts"
        if state.phase == "working"
        else "Type a message"
    )


def _size() -> tuple[int, int]:
    with contextlib.suppress(OSError):
        columns, lines = os.get_terminal_size(1)
        return max(columns, 12), lines
    return 80, 24


def _write(text: str) -> None:
    with contextlib.suppress(OSError), open(1, "wb", closefd=False) as terminal:
        terminal.write(text.encode(errors="replace"))
