"""What the engine asks to have done to an agent, and what it is told about one.

Every job may be run again after a crash, and must then adopt what its first run did.
"""

from dataclasses import dataclass, field
from typing import Literal

from ..agents.states import AgentStatus
from ..agents.usage import Allowance, UsageSum
from ..codes import Role
from .job_base import BaseJob, Change, Checkout


@dataclass(frozen=True)
class LaunchId:
    """One launch of an agent. Its number is never reused, and tags the pane."""

    number: int
    ticket: str
    role: Role
    agent: str
    folder: str  # Where it starts, relative to the repository's root.


@dataclass(frozen=True)
class Message:
    text: str
    # A step's prompt replaces the prompt file and discards any earlier report. A note does neither.
    opens_step: bool = False
    # Each output that the report must hold, with a description of its value.
    outputs: dict[str, str] = field(default_factory=dict)
    nudge: bool = False  # It only urges the agent on, so a report or a new launch makes it needless.
    notes: tuple[int, ...] = ()  # Which of the run's notes its text holds.


@dataclass(frozen=True)
class Launch(BaseJob):
    """Starts an agent on a step, after ending any earlier launch of the same ticket and role."""

    launch: LaunchId
    checkout: Checkout
    step: str
    message: Message
    conversation: str | None = None  # To resume; it is then told `resumed_with` instead of the whole prompt.
    resumed_with: str = ""
    reads: Change | None = None  # A reviewer gets a worktree of its own, of the change that it is to read.
    model: str | None = None
    prompted: bool = True  # If not, it only resumes the conversation, and the step's prompt file stays.
    do: Literal["launch"] = "launch"


@dataclass(frozen=True)
class Launched:
    pane: str
    command: str  # As a person would type it, for a fault report. Never holds the prompt or the environment.
    conversation: str | None
    interactive: bool


@dataclass(frozen=True)
class Deliver(BaseJob):
    """Pastes a message into an input box, at most once."""

    launch: LaunchId
    number: int  # The same for every attempt at one message.
    message: Message
    do: Literal["deliver"] = "deliver"


@dataclass(frozen=True)
class Delivered:
    # later: nothing was sent, as the box was not free. failed: it was pasted, but no turn began.
    outcome: Literal["sent", "later", "failed"]
    reason: str = ""


@dataclass(frozen=True)
class Answer(BaseJob):
    """Presses a dialog's keys, if it is still the dialog with this fingerprint."""

    launch: LaunchId
    fingerprint: str
    choice: Literal["approve", "reject", "answer"]
    text: str = ""  # For `answer`: an option's number or words, or free text.
    do: Literal["answer"] = "answer"


@dataclass(frozen=True)
class Answered:
    """The dialog went. Anything else is a `Refusal` that says what happened instead."""


@dataclass(frozen=True)
class CheckIdle(BaseJob):
    """Finds out whether an agent at rest can be ended with nothing lost. It changes nothing."""

    launch: LaunchId
    spares_jobs: bool  # Any job in the background keeps it, and not only a command that computes.
    do: Literal["check-idle"] = "check-idle"


@dataclass(frozen=True)
class IdleChecked:
    may_end: bool
    screen: str = ""  # Plain text.


@dataclass(frozen=True)
class Dismiss(BaseJob):
    """Ends a launch and every process that it started, and closes its pane."""

    launch: LaunchId
    keeps_folder: bool = False  # A reviewer's conversation may lie with its folder.
    do: Literal["dismiss"] = "dismiss"


@dataclass(frozen=True)
class Watched:
    """A launch that the engine wants to hear about."""

    launch: LaunchId
    report_due: bool
    host: str = ""
    placement: int = 0


@dataclass(frozen=True)
class AgentSeen:
    """Sent when any part of the status other than `screen` and `detail` changes."""

    launch: int
    status: AgentStatus


@dataclass(frozen=True)
class Reported:
    """The text of a report that was due. Sent before the `gone` of an agent that wrote it and exited."""

    launch: int
    text: str


@dataclass(frozen=True)
class UsageSeen:
    """What has been spent since the last of these. Each request is told once."""

    added: dict[str, UsageSum] = field(default_factory=dict)  # By ticket.
    unpriced: dict[str, str] = field(default_factory=dict)  # A ticket, and its model of unknown price.
    allowances: list[tuple[str, Allowance]] = field(default_factory=list)  # Each with its agent.
    complaints: list[tuple[str, str]] = field(default_factory=list)  # Each with its ticket.
