"""What the engine says has happened. A `type` and its fields are for programs, and `text` is for people."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, dataclass_transform

from ..agents.states import AgentState, PromptKind
from ..codes import HoldCode, NeedCode, NeedKind, Role
from ..validation import adapter_for

LINE_LIMIT = 300


def headline(text: str, quoted: str = "") -> str:
    """One line of bounded length."""
    line = " ".join(": ".join(filter(None, (text, quoted)))[: LINE_LIMIT * 4].split())
    return line if len(line) <= LINE_LIMIT else line[: LINE_LIMIT - 1] + "…"


@dataclass_transform(kw_only_default=True)
@dataclass(eq=False)
class Event:
    """Each subclass is a dataclass too, with its own fields given by keyword."""

    type: ClassVar[str]
    ticket: str | None
    text: str
    detail: str = ""  # Longer text, such as a screen or the end of a log.
    quotes: bool = field(default=False, kw_only=True)  # On one line, the text goes on with the detail.
    notice: bool = field(default=False, kw_only=True)  # It calls for a person.

    def __init_subclass__(cls, type: str) -> None:
        cls.type, cls.__doc__ = type, type  # Without one, `dataclass` spends a millisecond on making one up.
        dataclass(cls, kw_only=True, eq=False, repr=False)

    def fields(self) -> dict[str, Any]:
        """As JSON, without those that are at their defaults."""
        kind: Any = self.__class__
        return dict(adapter_for(kind).dump_python(self, mode="json", exclude_defaults=True))


class ScopeStarted(Event, type="epic"):
    epic: str


class ScopeEnded(Event, type="finished"):
    epic: str


class ScopeStalled(Event, type="stalled"):
    epic: str


class Paused(Event, type="pause"): ...


class Resumed(Event, type="resume"): ...


class WentDown(Event, type="down"): ...


class Enqueued(Event, type="queued"): ...


class Held(Event, type="held"):
    code: HoldCode


class Accepted(Event, type="accepted"):
    branch: str = ""


class HostChanged(Event, type="host"):
    name: str
    reachable: bool


class HostAwaited(Event, type="no-host"):
    epic: str


class RunMoved(Event, type="moved"):
    to: str


class StepEntered(Event, type="step"):
    step: str


class AgentLaunched(Event, type="launch"):
    role: Role
    pane: str


class AgentChanged(Event, type="agent"):
    state: AgentState
    kind: PromptKind | None
    role: Role


class RecoveryStep(Event, type="unstick"):
    step: str


class AgentRestarted(Event, type="restart"):
    step: str = ""


class MessageSent(Event, type="message"): ...


class CommentChanged(Event, type="comment"): ...


class ReportRead(Event, type="report"):
    status: Literal["done", "checkpoint", "invalid"]
    summary: str = ""
    undone: str = ""
    verdict: str = ""
    commit: str = ""


class WorkHandedIn(Event, type="handed-in"):
    commit: str


class CommandRan(Event, type="command"):
    passed: bool


class GateRan(Event, type="gate"):
    passed: bool
    commit: str
    purpose: str
    seconds: float


class BudgetWarning(Event, type="budget"):
    # A ticket's or a run's budget is nearly spent, or else some spending cannot count against one.
    cause: Literal["ticket", "run", "unpriced", "uncounted"]
    epic: str = ""


class Flaky(Event, type="flaky"): ...


class Conflicted(Event, type="conflict"):
    files: tuple[str, ...]


class NeedRaised(Event, type="need"):
    kind: NeedKind
    code: NeedCode
    command: str
    stalled: bool = False  # With it, its run can no longer move.


class Decided(Event, type="decision"):
    by: Literal["operator", "reviewer", "rule", "timeout"]
    act: Literal["denied", "rejected", "retried", "handed-in", ""] = ""
    summary: str = ""  # Of a rejection: the operator's words, without the lines that they quote.
    passed: bool | None = None
    commit: str = ""


class Blocked(Event, type="blocked"):
    code: NeedCode


class PullRequestChanged(Event, type="pr"):
    url: str


class Merged(Event, type="merged"):
    commit: str
    pr: str | None
    only_ticks: bool = False  # A part of a task list that changed nothing else.


class MilestoneEnded(Event, type="moment"):
    name: str
    steps: tuple[str, ...]
    outcome: str


class RunFailed(Event, type="failed"): ...


class NotShipped(Event, type="no-ship"): ...


class Note(Event, type="note"):
    host: str = ""  # That the sandbox refused.
    epic: str = ""
