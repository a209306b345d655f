"""What a supervisor and a client say to each other: one line of JSON each way, on the client's socket."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ....agents.profile import TokenCounts
from ....agents.states import Dialog

SETUP = "WAVEDECK_ACP"  # The variable that holds a `ClientSetup`.
# With no `fs` and no `terminal`, an agent uses its own tools, which are in its sandbox as the client is not.
GREETING: dict[str, Any] = {"protocolVersion": 1, "clientCapabilities": {"elicitation": {"form": {}}}}
LONGEST_LINE = 16 << 20
SIGN_IN = "Sign in with its own program, or set its key, and then restart it."
FINISHES_WITHIN = 1.0  # Seconds that a turn has to end in, before its agent is ended.


@dataclass(frozen=True)
class ClientSetup:
    """The profile's `[acp]` table explains the keys that it shares with this."""

    agent: str
    folder: str
    socket: str = ""
    prompted: bool = True
    prompt_file: str = ""  # The whole step.
    resume_file: str = ""  # What it is told instead, if `conversation` can be resumed.
    report_file: str = ""
    hooks_file: str = ""
    log_file: str = ""  # For the transcript.
    last_state_file: str = ""
    counters_file: str = ""
    conversation: str | None = None
    confined: bool = False
    model: str | None = None
    usual_model: str = ""
    model_is_given: bool = False  # On its command line, or in its environment.
    ping_after: float = 60
    allowed: list[str] | None = None  # If given, any other command that runs unasked stops the agent.
    auth_method: str = ""
    mode: str = ""
    options: dict[str, str] = field(default_factory=dict)
    tools: dict[str, str] = field(default_factory=dict)
    guarded: list[str] = field(default_factory=list)
    failed: str = ""
    retrying: str = ""
    login: str = ""  # In an error, a sign that only a person can mend it.
    token_counts: TokenCounts = ""
    counts_usage: bool = True  # Not if its own record is read.


@dataclass(frozen=True)
class ClientState:
    phase: Literal["starting", "working", "idle"] = "starting"
    agent_pid: int = 0
    conversation: str | None = None
    dialog: Dialog | None = None
    commands: tuple[str, ...] = ()  # All that the dialog asks to run, if there can be no doubt of it.
    command_folder: str = ""
    fault: str = ""  # Why the last turn failed, or why a request is being tried again.
    needs_login: bool = False
    retrying: bool = False
    last_words: str = ""
    can_resume: bool = False
    has_draft: bool = False
    signs_of_life: int = 0
    progress: int = 0
    delivered: int | None = None  # The number of the last message that it took.


@dataclass(frozen=True)
class ClientOrder:
    do: Literal["look", "deliver", "approve", "reject", "answer", "finish"] = "look"
    number: int = 0
    fingerprint: str = ""
    text: str = ""


@dataclass(frozen=True)
class ClientReply:
    state: ClientState
    refused: str = ""


def why_not_free(state: ClientState) -> str:
    """Empty if it can take a message."""
    if state.dialog:
        return "a dialog is open"
    if state.phase == "starting":
        return "the agent has no session"
    return "the agent is working" if state.phase == "working" and not state.retrying else ""
