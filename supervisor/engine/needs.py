"""Why a ticket stands still. A hold says what it waits for, and a need what a person must do."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ..codes import FLAGGED, HoldCode, NeedCode, NeedKind
from .events import headline

# How each need is shown, and the command that clears it. Any other blocks its run until `retry`.
NEEDS: dict[str, tuple[NeedKind, str]] = {
    "dialog": ("dialog", "approve"),
    "dialog-question": ("dialog", "answer"),
    "login": ("dialog", "attach"),
    "question": ("question", "answer"),
    "still": ("still", "attach"),
    "plan": ("plan", "approve"),
    "checkpoint": ("checkpoint", "approve"),
    "approval": ("approval", "approve"),
    "merge": ("merge", "merge"),
    "ticket-missing": ("held", "stop"),
    **dict.fromkeys(
        ("attention-required", "claimed", "cannot-start", "uncommitted", "reverted", "outsider", "sign-off"),
        ("held", "queue"),
    ),
    "unseen": ("held", "queue"),
    "stack-abandoned": ("blocked", "start-over"),
    "run-budget": ("held", "budget"),
    "undeliverable": ("held", "attach"),
    **dict.fromkeys(("checkout-in-the-way", "upstream", "pr-waits", "held"), ("held", "retry")),
}
BLOCKING: tuple[NeedKind, str] = ("blocked", "retry")
# One fault of the repository or the machine raises these for every ticket, in the same words.
SHARED = frozenset(
    {
        "cannot-start",
        "checkout-in-the-way",
        "upstream",
        "pr-waits",
        "job-failed",
        "no-check",
        "base-broken",
        "bad-workflow",
        "run-budget",
        "sign-off",
    }
)


class Hold(NamedTuple):
    code: HoldCode | NeedCode  # A queued ticket is also held while it needs a person.
    reason: str


GIST_LINES = 5


@dataclass(frozen=True)
class Need:
    code: NeedCode
    ticket: str
    lead: str  # One line.
    detail: str = ""
    quotes: bool = False  # On one line, the lead goes on with the detail.
    options: tuple[str, ...] = ()
    since: float = 0
    own_command: str = ""  # If it is no order about the ticket.

    @property
    def kind(self) -> NeedKind:
        return NEEDS.get(self.code, BLOCKING)[0]

    @property
    def verb(self) -> str:
        return NEEDS.get(self.code, BLOCKING)[1]

    @property
    def command(self) -> str:
        words = FLAGGED.get(self.verb, self.verb + " {}").format(self.ticket)
        return self.own_command or f"wavedeck {words}" + (' "…"' if self.verb == "answer" else "")

    @property
    def cause(self) -> tuple[str, str, str]:
        """Every failure of one command has the same lead, so the end of its output tells them apart."""
        return self.code, self.lead, _gist(self.detail) if self.code == "job-failed" else ""

    @property
    def reason(self) -> str:
        return headline(self.lead, self.detail if self.quotes else "")


@lru_cache(maxsize=1024)
def _gist(output: str) -> str:
    """Without paths, times and ids, which differ from ticket to ticket."""
    words = " ".join(output.splitlines()[-GIST_LINES:]).split()
    return " ".join(word for word in words if not re.search(r"[\d/]", word))
