"""The states that an agent can be in, and the screen and dialog that it may show."""

from dataclasses import dataclass
from typing import Literal

AgentState = Literal[
    "starting", "working", "idle", "prompt", "limited", "error", "still", "silent", "stuck", "gone"
]
PromptKind = Literal["permission", "trust", "question", "plan", "login", "setup"]


@dataclass(frozen=True, slots=True)
class Screen:
    text: str  # Plain, or with ANSI colours.
    title: str = ""
    cursor: tuple[int, int] | None = None  # Column and row, from 0.
    cursor_visible: bool | None = None


@dataclass(frozen=True, slots=True)
class Dialog:
    kind: PromptKind
    text: str
    options: tuple[str, ...] = ()
    # Equal for two readings of one dialog, whatever blinks, and different for any other dialog.
    fingerprint: str = ""
    asks: str = ""  # The text on one line with the thing asked first, if the text does not start so.


@dataclass(frozen=True, slots=True)
class Unallowed:
    """What can be done about a permission dialog that no rule approves."""

    instead: str = ""  # What the agent may run unasked.
    patterns: tuple[str, ...] = ()  # These would allow it.
    why_none: str = ""  # Why no patterns would.
    final: bool = False  # Nobody is to be asked.


@dataclass(frozen=True, slots=True)
class AgentStatus:
    """All that is known of a launch just now. `Health` judges the first few, and a runner adds the rest."""

    state: AgentState
    detail: str = ""  # Why it is still, silent, stuck, limited or in error, in a few words.
    dialog: Dialog | None = None
    question: str = ""  # It is idle, and its last words ask the operator something.
    retry_in: float | None = None  # Seconds until a usage limit resets, from when it was first seen.
    outage: bool = False  # It is in error, or gone, because its provider is overloaded or out of reach.
    retrying: bool = False  # It is trying a failed request again by itself.
    background: bool = False  # It is working only through a job that it left running, and can take a message.
    screen: str = ""  # Plain text; for a dead pane, its last output.
    allowed: bool = False  # The dialog asks to run a command that is known whole and that `allow` covers.
    unallowed: Unallowed = Unallowed()
    conversation: str | None = None
    progressed: bool = False  # This launch has changed the worktree.
    attended: bool = False  # A person is typing in the pane.
    exit_status: int | None = None
    pane_lost: bool = False  # The pane or the whole tmux server vanished, through no fault of the agent.
