"""A stand-in agent's terminal: a transcript, a spinner, an input box and a permission dialog."""

import itertools
import os
import re
import shutil
import sys
import termios
import textwrap
import time
import tty

DIM, BOLD, RED, GREEN, YELLOW, CYAN, RESET = (f"\x1b[{code}m" for code in (2, 1, 31, 32, 33, 36, 0))
SPINNER = "◐◓◑◒"
FRAME = 0.25
KEYS = re.compile(r"\x1b\[200~(.*?)\x1b\[201~|\x1b\[(?!200~)[0-9;]*[A-Za-z~]|\x1b(?!\[)|[^\x1b]", re.DOTALL)
CHOICES = ("Yes", "Yes, and don't ask again", "No")


class StandInScreen:
    def __init__(self, pace: float) -> None:
        self.pace = pace
        self._unread = b""
        self._above = 0  # How many lines of the footer lie above the cursor.
        self._footer: tuple[list[str], int, int | None] = ([], 0, None)
        tty.setcbreak(0, termios.TCSANOW)
        sys.stdout.write("\x1b[?2004h")  # Pastes arrive bracketed.

    @property
    def width(self) -> int:
        return min(shutil.get_terminal_size().columns - 1, 100)

    def say(self, text: str, colour: str = CYAN) -> None:
        first, *rest = textwrap.wrap(text, self.width - 2)
        self.print("", f"{colour}●{RESET} {first}", *(f"  {line}" for line in rest))

    def show(self, lines: list[str], colour: str = DIM) -> None:
        self.print(*(f"    {colour}{line[: self.width - 4]}{RESET}" for line in lines))

    def print(self, *lines: str) -> None:
        self._draw(*self._footer, transcript=lines)

    def work(self, doing: str, seconds: float | None) -> None:
        """Spins for a while; with no limit, for ever, as a real agent does when its request hangs."""
        start = time.monotonic()
        for glyph in itertools.cycle(SPINNER):
            passed = time.monotonic() - start
            self._box("", f"{YELLOW}{glyph} {doing}…{RESET} {DIM}({passed:.0f}s · esc to interrupt){RESET}")
            left = FRAME if seconds is None else seconds * self.pace - passed
            if left <= 0:
                return
            time.sleep(min(FRAME, left))

    def listen(self) -> str:
        """Waits at the input box for a message."""
        draft = ""
        while True:
            self._box(draft)
            key = self._key()
            if key in ("\r", "\n"):
                if draft.strip():
                    self.work("Reading", 0)
                    self.print("", f"{DIM}» {' '.join(draft.split())[: self.width - 2]}{RESET}")
                    return draft
            elif key in ("\x7f", "\x15"):
                draft = draft[:-1] if key == "\x7f" else ""
            elif not key.startswith("\x1b"):
                draft += key

    def ask_permission(self, command: str, why: str) -> bool:
        chosen = 0
        while True:
            options = [
                f" {CYAN}❯ {n + 1}. {choice}{RESET}" if n == chosen else f"   {n + 1}. {choice}"
                for n, choice in enumerate(CHOICES)
            ]
            top = ["", f"{YELLOW}{'─' * self.width}{RESET}", f" {BOLD}Run command{RESET}", ""]
            question = [f"   {command}", f"   {DIM}{why}{RESET}", "", " Do you want to proceed?"]
            lines = [*top, *question, *options, "", f" {DIM}Enter to confirm · Esc to cancel{RESET}"]
            self._draw(lines, len(lines) - 1, None)
            key = self._key()
            chosen = (chosen + {"\x1b[A": -1, "\x1b[B": 1}.get(key, 0)) % len(CHOICES)
            if key in ("\r", "\n", "\x1b", "1", "2", "3"):
                self.work("Reading", 0)
                return key in ("1", "2") or (key in ("\r", "\n") and CHOICES[chosen] != "No")

    def _box(self, draft: str, status: str = "") -> None:
        rule = f"{DIM}{'─' * self.width}{RESET}"
        typed = " ".join(draft.splitlines())[4 - self.width :]
        label = f"  {DIM}scripted stand-in, not a real agent{RESET}"
        self._draw(["", status, rule, f"> {typed}", rule, label], 3, 2 + len(typed))

    def _draw(
        self, footer: list[str], row: int, column: int | None, transcript: tuple[str, ...] = ()
    ) -> None:
        """One write, so that nobody sees half a frame. With no column, the cursor is hidden."""
        back = "\x1b[A" * self._above + "\r\x1b[J"
        cursor = "\x1b[?25l" if column is None else f"\x1b[{column + 1}G\x1b[?25h"
        text = "".join(f"{line}\n" for line in transcript) + "\n".join(footer)
        sys.stdout.flush()
        os.write(1, (back + text + "\x1b[A" * (len(footer) - 1 - row) + cursor).encode())
        self._above, self._footer = row, (footer, row, column)

    def _key(self) -> str:
        """One key, or one whole paste."""
        while True:
            text = self._unread.decode(errors="surrogateescape")
            if key := KEYS.match(text):
                self._unread = text[key.end() :].encode(errors="surrogateescape")
                return (key[1] or key[0]).encode(errors="replace").decode()
            self._unread += os.read(0, 1 << 16) or sys.exit()
