"""The input line: takes what a terminal sends, and says what the person has done."""

import codecs
import re
from collections.abc import Iterator
from typing import Literal

from ....ansi import printable

KEY = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O.|[^\[O])|[\x00-\x1a\x1c-\x1f\x7f]|[^\x00-\x1f\x7f]+", re.DOTALL
)
PASTE_BEGINS, PASTE_ENDS = "\x1b[200~", "\x1b[201~"
HOME, END = ("\x01", "\x1b[H", "\x1bOH", "\x1b[1~"), ("\x05", "\x1b[F", "\x1bOF", "\x1b[4~")
LONGEST_DRAFT = 100_000


class LineEditor:
    def __init__(self) -> None:
        self.draft, self.cursor = "", 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unread, self._pasting = "", False

    def feed(self, typed: bytes) -> Iterator[Literal["began", "enter", "interrupt"]]:
        """`began` is for the first key of a draft."""
        self._unread += self._decoder.decode(typed)
        if self._unread == "\x1b" and not self._pasting:  # The key itself, and no sequence's start.
            self._unread = ""
        while key := KEY.match(self._unread):
            self._unread, was_empty = self._unread[key.end() :], not self.draft
            if key[0] in (PASTE_BEGINS, PASTE_ENDS):
                self._pasting = key[0] == PASTE_BEGINS
            elif self._pasting:
                self._insert(key[0].replace("\r", "\n"))
            elif key[0] in ("\r", "\n"):
                yield "enter"
            elif key[0] == "\x03":
                yield "interrupt"
            else:
                self._edit(key[0])
            if was_empty and self.draft:
                yield "began"
        if len(self._unread) > 32:
            self._unread = ""

    def take(self) -> str:
        draft, self.draft, self.cursor = self.draft, "", 0
        return draft.strip()

    def _insert(self, text: str) -> None:
        text = printable(text)[: LONGEST_DRAFT - len(self.draft)]
        self.draft = self.draft[: self.cursor] + text + self.draft[self.cursor :]
        self.cursor += len(text)

    def _delete(self, start: int, end: int) -> None:
        self.cursor = max(start, 0)
        self.draft = self.draft[: self.cursor] + self.draft[end:]

    def _edit(self, key: str) -> None:
        at = self.cursor
        if key in ("\x7f", "\x08"):
            self._delete(at - 1, at)
        elif key in ("\x1b[3~", "\x04"):
            self._delete(at, at + 1)
        elif key == "\x15":
            self._delete(0, at)
        elif key == "\x0b":
            self._delete(at, len(self.draft))
        elif key in ("\x17", "\x1b\x7f"):
            self._delete(self.draft[:at].rstrip().rfind(" ") + 1, at)
        elif key in ("\x1b[D", "\x1bOD", "\x02"):
            self.cursor = max(at - 1, 0)
        elif key in ("\x1b[C", "\x1bOC", "\x06"):
            self.cursor = min(at + 1, len(self.draft))
        elif key in HOME + END:
            self.cursor = 0 if key in HOME else len(self.draft)
        elif key == "\x1b\r":
            self._insert("\n")
        elif not key.startswith("\x1b"):
            self._insert(key)
