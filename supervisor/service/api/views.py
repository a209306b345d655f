"""The JSON that clients get from the supervisor. Cheap to import."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from ...codes import NeedCode, NeedKind, Verb

Phase = Literal[
    "todo", "queued", "running", "fix", "waiting", "blocked", "ready",
    "pr-open", "merged", "no-ship", "done", "archived", "backlog",
]  # fmt: skip
FINISHED: tuple[Phase, ...] = ("merged", "done", "archived", "no-ship")
Confined = bool | Literal["partly"] | None  # Of several tickets. None if there is none to speak of.

# Every event has `seq`, `time`, `ticket` (or null), `type` and `text`, one readable line.
# Some add `detail`, longer text such as a screen or a log's tail, and fields of their own.
# One whose `text` quotes its `detail` also has `lead`, the text before that. `engine.events` has the types.
EventView = dict[str, Any]


class AgentView(TypedDict):
    name: str
    model: str | None  # None if the choice is the program's own.
    role: str
    state: str
    kind: str | None
    since: float
    pane: str | None


class NeedView(TypedDict):
    kind: NeedKind
    code: NeedCode
    reason: str  # One line.
    lead: str  # The reason, less any part of it that quotes the detail. It may be empty.
    verb: str  # The command that clears it.
    command: str  # What to type, such as "wavedeck merge T-1".
    detail: str  # The thing to decide: the dialog, question, plan or fault report.
    options: list[str]
    since: float
    holds_up: int  # How many unfinished tickets wait on this one, directly or not.


class MilestoneView(TypedDict):
    """A short sequence in progress, such as "Merging" or "Unsticking"."""

    name: str
    steps: list[str]
    current: int


class UsageView(TypedDict):
    input_tokens: int  # Without the cache.
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None  # None if any of it is unknown, or if nothing has been told.
    priced_usd: float  # The part that is known.
    requests: int
    unpriced: int  # How many of them have no known price.
    estimated: bool


NOTHING_TOLD: UsageView = {
    "input_tokens": 0, "output_tokens": 0, "cache_read_tokens": 0, "cache_write_tokens": 0,
    "cost_usd": None, "priced_usd": 0, "requests": 0, "unpriced": 0, "estimated": False,
}  # fmt: skip


class BudgetView(TypedDict):
    amount: float
    unit: str  # "dollars" or "tokens".
    text: str
    used: float  # 1 when it is reached. A ticket's counts from when it was last granted.


class AllowanceView(TypedDict):
    """Of a subscription."""

    agent: str
    window: str
    used_percent: float
    resets_at: float | None


class TicketView(TypedDict):
    id: str
    title: str
    status: str
    blocked_by: list[str]
    wave: int | None
    template: str
    priority: str  # With what it takes from the tickets that it holds up. `next` after `queue --next`.
    author: str  # The agent that does its work.
    model: str | None  # What its author is given at its next launch.
    phase: Phase
    reason: str | None  # Why it is not moving, where that needs no person; or why its run failed.
    step: str | None
    moment: MilestoneView | None
    agent: AgentView | None
    needs: NeedView | None
    branch: str | None
    worktree: str | None
    commit: str | None  # The commit handed in; once merged, the commit on the base.
    pr: str | None  # Its URL.
    flaky: bool
    confined: bool | None  # None until it has started.
    host: str | None  # "local" for this machine. None until it has one, and where no other host is set.
    usage: UsageView  # Of all its agents, in all its runs.
    budget: BudgetView | None  # While it has a run.
    can: list[Verb | Literal["revert"]]
    token: str  # Changes with the dialog, commit or launch. Pass it to `act` to pin a decision to them.


class HeldView(TypedDict):
    id: str
    blockers: list[str]


class TimeSpent(TypedDict):
    """Seconds, summed over the tickets."""

    agents: float
    gates: float
    person: float


RunState = Literal["moving", "stalled", "finished", "failed", "down"]
ENDED: tuple[RunState, ...] = ("finished", "failed")


class RunView(TypedDict):
    # moving: something goes on by itself. stalled: nothing can without a person.
    # failed: a `workflow` run ended badly. down: stopped by `wavedeck down`, or no supervisor is running.
    state: RunState
    auto: bool
    started: float
    ended: float | None
    seconds_left: float | None
    spent: TimeSpent
    confined: Confined  # Of the tickets that have started.
    usage: UsageView
    budget: BudgetView | None


class HostView(TypedDict):
    name: str
    agents: int  # At work.
    max_agents: int
    gates: int
    reachable: bool | None  # None until a supervisor has tried it.
    trouble: str  # Why it gets no work.


class StatusView(TypedDict):
    epic: str | None  # None: every run in the repository.
    title: str
    tickets: list[TicketView]  # In wave order. Also holds fixers, and the tickets of a running inner epic.
    waves: list[list[str]]
    next: list[str]
    held: list[HeldView]
    backlog: list[str]
    errors: list[str]
    warnings: list[str]
    critical_path: list[str]
    complete: bool
    run: RunView | None
    paused: bool
    merge_queue: list[str]
    hosts: list[HostView]  # Empty where no other host is set.
    allowances: list[AllowanceView]
    supervisor: dict[str, int] | None
    tmux: dict[str, str] | None
    seq: int  # The newest event that this view reflects.


class RepositoryView(TypedDict):
    name: str
    root: str
    status: StatusView | None  # Of all its runs. Each need's `command` works from any folder.
    fault: str  # Why there is no status.


class EpicView(TypedDict):
    id: str
    title: str
    total: int
    finished: int
    needs: int
    running: bool  # It has an unfinished run,
    state: RunState | None  # which stands so.
    partial: NotRequired[bool]  # Only some of its tickets were read, and counted.
    fault: NotRequired[str]  # Why none of its tickets could be read.


class SandboxView(TypedDict):
    """How work that is about to start will be confined."""

    confined: Confined
    note: str  # That, and why not, in a line for the operator. It may be empty.
    tries_gates: bool  # They must pass in the sandbox first.


class Preview(TypedDict):
    """What `run` would do."""

    status: StatusView
    uncommitted: list[str]  # Ticket files that `run` must commit first.
    sandbox: SandboxView


class TaskPreview(TypedDict):
    """What `do` would do."""

    title: str
    agent: str
    template: str
    description: str  # Of that.
    sandbox: SandboxView


class RevertPreview(TypedDict):
    id: str
    subject: str
    commit: str  # The merge.
    token: str
    parks: list[str]  # A workflow's merge may hold several tickets.
    merged_dependants: dict[str, str]  # With their titles. They stay on the base.
    running_dependants: list[str]
    conflicts: list[str]  # Files. If there are any, it will stop and ask for an agent.
    sandbox: SandboxView


class StepView(TypedDict):
    name: str
    kind: str
    state: Literal["done", "current", "ahead"]
    visits: int
    failed: bool  # The workflow could not get past it. It is then the current one.


class GateView(TypedDict):
    time: float
    commit: str
    purpose: str
    passed: bool | None  # None while it runs.
    seconds: float
    log: str  # The tail.


class DetailView(TypedDict):
    text: str
    steps: list[StepView]
    outputs: dict[str, str]  # Such as `plan`, `verdict` and `findings`.
    gates: list[GateView]  # Oldest first.
    thread: list[EventView]


class ChangeView(TypedDict):
    old: str
    new: str


class SinceView(ChangeView):
    """What is new since the last look, less what came in from the base. `old` is a tree."""

    seen: str  # The commit that was looked at,
    time: float
    rejected: bool  # or else sent back.
    conflicts: list[str]  # Files that clashed with the base. In `old` they have conflict markers.


class CommentView(TypedDict):
    number: int
    place: str  # PATH:3, PATH:3-7, or PATH:-3 for a removed line.
    path: str
    first: int
    last: int
    removed: bool  # Its numbers are the old side's.
    commit: str
    lines: str  # As they were in that commit.
    text: str


class ReviewView(TypedDict):
    ticket: str
    change: ChangeView | None
    since: SinceView | None  # None if nothing of it has been looked at or sent back.
    comments: list[CommentView]  # Not sent yet.
    sent: list[CommentView]  # With the last `reject`.
    has_later_work: bool  # Its folder has moved on from `change`.


class SizeView(TypedDict):
    files: int
    added: int
    removed: int


class FindingView(TypedDict):
    by: str  # "reviewer" or "operator".
    passed: bool
    findings: str


class TicketStory(TypedDict):
    """Of a long list, it has the first and the latest."""

    id: str
    title: str
    phase: Phase
    reason: str | None
    commit: str | None
    pr: str | None
    did: list[str]  # In its agents' words, as is `undone`.
    undone: list[str]
    size: SizeView | None
    reviews: list[FindingView]
    denied: list[str]
    refused_hosts: list[str]
    flaky: list[str]
    counts: dict[str, int]  # Of failed_checks, conflicts, retries, restarts, denials, hand_ins and flaky.
    spent: TimeSpent
    usage: UsageView


class DecisionView(TypedDict):
    ticket: str | None
    cause: str
    command: str
    holds_up: int


class RunHeading(TypedDict):
    epic: str
    title: str
    run: RunView | None


class SummaryView(TypedDict):
    repository: str
    since: float | None
    runs: list[RunHeading]
    tickets: list[TicketStory]
    not_started: list[str]
    allowances: list[AllowanceView]
    decisions: list[DecisionView]  # First those that hold up most.


class ModelUsageView(TypedDict):
    role: str  # "author", "reviewer" or "fixer".
    agent: str
    model: str  # Empty if it was not told.
    usage: UsageView


class TicketUsageView(TypedDict):
    id: str
    title: str
    usage: UsageView
    parts: list[ModelUsageView]


class UsageReport(TypedDict):
    epic: str | None  # None: every ticket of the repository.
    title: str
    usage: UsageView
    run: RunView | None
    tickets: list[TicketUsageView]
    roles: dict[str, UsageView]
    models: dict[str, UsageView]
    allowances: list[AllowanceView]


class TranscriptEntry(TypedDict):
    voice: Literal["told", "said", "tool", "screen"]  # The last is raw text: its pane, or its chat file.
    text: str


class LaunchTranscript(TypedDict):
    role: str  # "author", "reviewer" or "fixer".
    agent: str
    step: str  # At which it was launched.
    began: float
    entries: list[TranscriptEntry]


class PrefixView(TypedDict):
    """How to run a command on another host."""

    host: str
    words: list[str]
    with_terminal: list[str]
    joins: bool


class WorkplaceView(TypedDict):
    """How to run something in a ticket's work folder."""

    folder: str
    argv: list[str]
    env: dict[str, str]
    confined: bool  # The ticket is.
    agent: str | None  # One that is at work there.
    prefix: NotRequired[PrefixView]  # If it is on another host. `argv` then brings its folder and variables.


class PaneView(TypedDict):
    socket: str  # Of the tmux server.
    launch: int  # The pane has it as its option `@launch`.
    prefix: NotRequired[PrefixView]  # If it is on another host, which has then found these two:
    tmux: NotRequired[str]
    pane: NotRequired[str]


class StatusUpdate(NamedTuple):
    status: StatusView  # Whole. A ticket that has not changed is the same object as in the last update.
    events: list[EventView]


def has_screen(ticket: TicketView) -> bool:
    """Its agent has a pane, or gets one again when a person attaches."""
    return bool((agent := ticket["agent"]) and (agent["pane"] or agent["state"] == "suspended"))


def confined_overall(each: Iterable[Confined]) -> Confined:
    found = set(each) - {None}
    return "partly" if len(found) > 1 else next(iter(found), None)


class CreationView(TypedDict):
    epic: str | None  # Its id, once all of it is made.
    made: int
    total: int
    wait: float  # Seconds until the tracker takes more.
