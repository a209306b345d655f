"""All that the engine remembers. It is stored, so a new field needs a default."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ..agents.states import AgentState, AgentStatus, Dialog
from ..agents.usage import NO_USAGE, Allowance, UsageSum
from ..board.pull_request import PullRequest
from ..board.ticket import Status
from ..budget import Budget
from ..codes import Dependants, Role
from ..workflow.graph import Graph, Progress, Work
from .agent_jobs import LaunchId, Message
from .job_base import Checkout
from .jobs import CommandResult, Job, Undo, Update
from .needs import Hold, Need
from .queued import Queued
from .tracking.grouped_dict import GroupedDict
from .tracking.packed_dict import PackedDict
from .tracking.tracked_dict import TrackedDict

Stage = Literal[
    "entering",  # About to begin the graph's current node.
    "turn",  # With an agent, or waiting for a free one.
    "handing-in",
    "rechecking",  # The branch changed after its hand-in, and goes through the later steps again.
    "deciding",  # At an approve node or a checkpoint.
    "command",
    "checking",
    "fix",  # Waiting for the fixer to repair the base.
    "ready",
    "halted",  # The graph cannot go on.
    "closing",
]
Spending = Literal["agents", "gates", "person"]


@dataclass
class Milestone:
    """A short named sequence, such as Merging."""

    name: str
    steps: tuple[str, ...]
    current: int = 0
    taken: list[str] = field(default_factory=list)


@dataclass
class Turn:
    """A prompt that an agent must answer with a report."""

    role: Role
    agent: str
    prompt: Message  # Grows by all that the agent hears, so that it can start a new conversation at any time.
    note: str = ""  # All that an agent that already has the prompt needs to be told.
    given: bool = False  # It holds one of the `max_agents` places.
    aside: bool = False  # It was given, but lends its place out while it waits for a usage limit.
    epic_digest: str = ""  # Of the epics whose text the agent has been given.


@dataclass
class Session:
    """An agent's conversation on a ticket, across launches."""

    role: Role
    agent: str
    launch: LaunchId | None = None
    model: str | None = None  # That the launch was given.
    pane: str | None = None  # Set once the launch is confirmed.
    command: str = ""
    interactive: bool = True
    conversation: str | None = None
    job: int | None = None
    report_due: bool = False
    outbox: list[Message] = field(default_factory=list)
    message_number: int = 0
    posted: float = 0  # When the first message in the outbox began to wait.
    not_before: float = 0

    status: AgentStatus = field(default=AgentStatus("starting"))
    since: float = 0  # When its state last changed.
    need: Need | None = None
    denial: str = ""  # What to tell the agent once the dialog being rejected has gone.
    answer_again: float = 0  # After keys that failed, no dialog is denied before this.

    nudged: bool = False
    restarts: int = 0  # In a row, with no progress.
    outages: int = 0  # Tries in a row that found the provider out.
    woke: float = 0  # When it last began to work, by the wall clock.
    resumed: bool = False
    came_up: bool = False

    unneeded_since: float | None = None  # Its ticket waits for a person, and it is at rest.
    idle_check: int | None = None  # A job.
    idle_checked: float = 0
    suspended_launch: LaunchId | None = None  # Ended for the wait. One with no prompt stands in for it.
    last_screen: str = ""  # Of that launch.

    @property
    def identity(self) -> LaunchId | None:
        """Changes at each launch, but not when it is suspended and woken."""
        return self.suspended_launch or self.launch

    @property
    def to_dismiss(self) -> LaunchId | None:
        """A suspended reviewer still has its folder."""
        return self.launch or self.suspended_launch

    @property
    def suspended(self) -> bool:
        return bool(self.suspended_launch and not self.launch)

    @property
    def woken(self) -> bool:
        return bool(self.suspended_launch and self.launch)

    @property
    def is_waking(self) -> bool:
        return self.woken and self.pane is None

    @property
    def shown_as_suspended(self) -> bool:
        """Until it has a pane again, so that it never drops off the wall."""
        return self.suspended or self.is_waking

    @property
    def state(self) -> AgentState:
        return self.status.state

    @property
    def dialog(self) -> Dialog | None:
        return self.status.dialog

    @property
    def alive(self) -> bool:
        # One that exits at a usage limit is `limited`, not `gone`.
        return self.pane is not None and self.state != "gone" and self.status.exit_status is None


@dataclass
class Candidate:
    """The commit that would land, on its way through the gates."""

    onto: str
    head: str
    closes: tuple[str, ...]
    checks: tuple[str, ...] | None  # Its gates run these, and a pass counts for these alone.
    # A failure is run again alone, and then on the clean base, before anyone is blamed.
    round: Literal["first", "alone", "base"] = "first"
    stage: Literal[
        "building", "waiting", "gating", "passed", "suspect", "failed", "base-fault",
        "conflict", "empty", "contained",
    ] = "building"  # fmt: skip
    commit: str = ""
    closed: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    failure: CommandResult | None = None
    job: int | None = None
    slot: int | None = None
    crowded: bool = False  # Another gate ran beside it.
    host: str = ""  # Of its latest gate.
    # What is known of `onto`: that it has been the base, or only that it passed the gates.
    footing: Literal["", "passed", "landed"] = ""
    inherited: bool = False  # Its failure is that of the candidate before it, on work that has landed since.
    second_look: bool = False  # The one before it met a fault of the base, which has moved since.
    last_landing: str = ""  # `SharedState.gated`, as it was built.


@dataclass
class Published:
    """A run's pull request, and the candidate that was last pushed to it."""

    request: PullRequest
    candidate: Candidate
    remarks: list[str] = field(default_factory=list)
    job: int | None = None
    outdated: bool = False
    trouble: str = ""
    unreadable: str = ""  # Why the last reading of it failed.
    rejections: int = 0

    @property
    def is_pending(self) -> bool:
        return (self.request.state, self.request.readiness) == ("open", "pending") and not self.outdated


@dataclass(frozen=True)
class LineComment:
    path: str
    first: int
    last: int
    removed: bool  # Its numbers are those of the file before the change.
    commit: str  # The one that was looked at.
    lines: str
    text: str

    @property
    def place(self) -> str:
        return f"{self.path}:{'-' * self.removed}{self.first}" + f"-{self.last}" * (self.last > self.first)

    def told(self, commit: str) -> str:
        """For an agent whose work is at the commit."""
        old = " (numbered as before your change, which removed or replaced it)" * self.removed
        moved = " (numbered as it was then; it may have moved)" * (self.commit != commit and not old)
        quoted = "".join(f"> {line}\n" for line in self.lines.split("\n"))
        return f"{self.place}{old}{moved}\n{quoted}{self.text}"


@dataclass(frozen=True)
class Rejection:
    """The operator's latest."""

    commit: str
    time: float  # By the wall clock.
    comments: dict[int, LineComment]


@dataclass
class Leaving:
    """Work that the operator has given up, on its way to a branch that keeps it."""

    keep_as: str = ""  # If it starts over. A dropped run keeps its own branch.
    dependants: Dependants = "park"
    published: Published | None = None  # In case a person turns out to have merged it.
    withdrawn: bool = False  # It has no open pull request.


@dataclass(frozen=True)
class HostState:
    seen: bool = False  # By this supervisor.
    trouble: str = ""
    can_confine: bool = False


@dataclass(frozen=True)
class CutOff:
    """A run hears nothing from its host."""

    trouble: str  # Empty while this supervisor has not tried the host.
    since: float  # From when `watch.lost_after` counts,
    stopped: float  # and from when its other clocks have stood still.
    slept: float


@dataclass
class Run:
    id: str
    title: str
    scope: str
    kind: Literal["ticket", "workflow", "fixer", "task", "revert"]
    template: str
    graph: str  # A key of `State.graphs`.
    progress: Progress
    started: float
    work: Work | None = None  # The ticket that shipping closes, or a stand-in for one.
    agent: str | None = None
    models: dict[str, str] = field(default_factory=dict)  # Its author's, by the agent it was chosen for.
    named: tuple[str | None, str | None] = (None, None)  # The agent and model that its ticket last named.
    leaving: Leaving | None = None
    by_hand: bool = False  # The operator has handed it in, and no agent has had a turn since.
    branch: str = ""  # Empty for its id in lower case.
    undo: Undo | None = None  # Of a revert.
    agentless: bool = False  # The operator is asked before any agent works on it.

    stage: Stage = "entering"
    prepared: bool = False
    confined: bool = False
    host: str = ""  # Empty for this machine.
    placement: int = 0  # New each time that it is put on another host.
    cut_off: CutOff | None = None
    troubles: dict[str, str] = field(default_factory=dict)  # Of its containers, by host.
    moved: bool = False  # Its author's conversation was left behind, and no other has begun.
    job: int | None = None
    need: Need | None = None
    hold: Hold | None = None
    milestones: list[Milestone] = field(default_factory=list)
    turn: Turn | None = None
    paused_turn: Turn | None = None  # The author's, while its checkpoint is decided.
    sessions: dict[Role, Session] = field(default_factory=dict)
    # What the author must hear, by number. Each stays until a launch or a delivery has carried it.
    notes: dict[int, str] = field(default_factory=dict)
    comments: dict[int, LineComment] = field(default_factory=dict)  # Not sent yet.
    rejection: Rejection | None = None
    edit_note: int | None = None  # The latest that gave the ticket's new text.
    updates: list[Update] = field(default_factory=list)
    stacked: dict[str, str] = field(default_factory=dict)  # Blocker to the commit of it that is built on.

    working_node: str | None = None  # Where the author last worked.
    working_outputs: dict[str, str | Work] = field(default_factory=dict)
    outputs: dict[str, str | Work] = field(default_factory=dict)  # Of the step being handed in.
    commands: int = 0  # How many command nodes it has entered.
    checkpoint: str = ""
    summary: str = ""
    summary_step: str = ""  # The node that it is of.
    undone: str = ""
    messaged: str = ""  # The commit that was ready when its author was last sent a message.
    commit: str = ""
    files: tuple[str, ...] = ()
    guarded: tuple[str, ...] = ()
    weakens: tuple[str, ...] = ()
    reviewed: str = ""  # The commit that a reviewer last passed.
    ticket_digest: str = ""  # Of the ticket as its agents were given it.
    loop_start: str = ""  # The commit at which the present round of its loop began; empty for the base.
    set_aside: str = ""  # The branch that is to take the work of a round that was given up.
    delivered: list[Work] = field(default_factory=list)  # Done on this branch, but not shipped.

    candidate: Candidate | None = None
    passed: list[Candidate] = field(default_factory=list)
    allowed: str | None = None  # The commit that the operator let ship.
    obstructed: Candidate | None = None
    published: Published | None = None
    remote_heads: list[str] = field(default_factory=list)  # Pushed, or taken in: safe to push over.
    fixer: str | None = None
    fault_is_old: bool = False  # The base had moved on when that fixer was asked, and may have been mended.
    flaky: bool = False
    last_failure: int | None = None  # The signature of the last that was confirmed, until a gate passes.
    tally: dict[str, int] = field(default_factory=dict)  # Each kind of retry that the graph does not count.

    shipped_head: str | None = None
    merge_commit: str | None = None
    merged_onto: str = ""  # Where the base was before that, if it is known.
    pr: str | None = None
    failure: str = ""
    given_up: bool = False  # It was dropped, or its ticket was closed under it.
    kept: str = ""  # Why its worktree or branch outlived it.
    ended: float | None = None
    spent: dict[Spending, float] = field(default_factory=dict)
    spending: Spending | None = None
    spending_since: float = 0
    usage: UsageSum = NO_USAGE  # With that of the ticket's earlier runs.
    budget_start: UsageSum = NO_USAGE  # What it had spent when its budget was last granted.
    warned_of: Budget | None = None

    @property
    def at_budget(self) -> bool:
        return self.need is not None and self.need.code in ("ticket-budget", "run-budget")

    @property
    def checkout(self) -> Checkout:
        return Checkout.of(self.id, self.branch)

    @property
    def ticket(self) -> str | None:
        """The one on the board that it is at work on."""
        return self.work.id if self.work and self.kind in ("ticket", "workflow") else None

    @property
    def subject(self) -> str:
        return f"{self.work.id}: {self.work.title}" if self.work and not self.undo else self.title

    @property
    def blocked(self) -> bool:
        return self.need is not None and self.need.kind == "blocked"

    @property
    def waits_for_host(self) -> bool:
        return self.hold is not None and self.hold.code in ("unreachable", "no-host")

    @property
    def is_unreachable(self) -> bool:
        """Its host has been tried, and does not answer."""
        return bool(self.cut_off and self.cut_off.trouble)

    @property
    def pr_is_merged(self) -> bool:
        return self.published is not None and self.published.request.state == "merged"

    @property
    def needs(self) -> Need | None:
        """What a person is asked first."""
        asking = next((session.need for session in self.sessions.values() if session.need), None)
        return self.need or asking

    def count(self, what: str) -> int:
        self.tally[what] = self.tally.get(what, 0) + 1
        return self.tally[what]


class RunOutline(NamedTuple):
    """What a status asks of every run, however long ago it ended."""

    id: str
    title: str
    scope: str
    started: float
    ended: float | None
    confined: bool
    is_merged_ticket: bool
    agents: float  # These three are the seconds that it spent.
    gates: float
    person: float

    @classmethod
    def of(cls, run: Run) -> "RunOutline":
        spent = (run.spent.get(kind, 0) for kind in ("agents", "gates", "person"))
        is_merged = bool(run.merge_commit) and run.kind == "ticket"
        return cls(run.id, run.title, run.scope, run.started, run.ended, run.confined, is_merged, *spent)


@dataclass(frozen=True, slots=True)
class Merge:
    """Work that has landed, and is watched in case the operator takes it out again."""

    run: str
    commit: str
    head: str  # Of its branch.
    files: tuple[str, ...]  # That its branch changed; empty if unknown.
    closes: tuple[str, ...]
    onto: str = ""  # Where the base was before, if it is known. `commit` itself if a person merged it.
    undone_by: str = ""  # The commit with which `revert` took it out.


@dataclass
class Scope:
    """An epic, a loose list of tickets or a workflow run, as the operator started it."""

    started: float
    tickets: tuple[str, ...] | None = None
    auto: bool = False
    # Each is fixed once given, so the table keeps its numbers. It is replaced, never changed.
    waves: dict[str, int] = field(default_factory=dict)
    inner: list[str] = field(default_factory=list)  # Children that are epics themselves.
    withdrawn: list[str] = field(default_factory=list)
    is_just_shown: bool = False  # From `run` until what it showed is queued.
    drafts: list[str] = field(default_factory=list)  # Uncommitted at `run`, and so meant to start.
    left: int = 0
    ended: float | None = None
    failed: bool = False
    moving: bool = False  # After the last step.
    lacks_host: bool = False  # Only a host can get it further, and the operator has been told.
    has_news: bool = True  # Its work has moved since the last notice of it.
    usage: UsageSum = NO_USAGE
    shared_usage: UsageSum = NO_USAGE  # The part of that from tickets that belong to another scope.
    budget: Budget | None = None  # The operator's, over that of the settings.
    warned_of: Budget | None = None
    unpriced_model: str = ""  # The first.
    has_uncounted: bool = False  # An agent of it tells no usage, and the operator has been warned.


@dataclass(frozen=True)
class PendingJob:
    ticket: str | None
    job: Job
    not_before: float = 0
    attempts: int = 0
    shortages: int = 0  # Those of its attempts that met a shortage or a rate limit, and so do not count.


@dataclass(frozen=True)
class StatusWrite:
    """A status that the tracker has yet to take."""

    status: Status
    job: int
    fault: str = ""


@dataclass
class SharedState:
    """What belongs to no one ticket."""

    numbers: int = 0
    branch: str = ""  # The base's name, so that a guessed one stays the same while work is under way.
    base: str = ""
    checks: list[str] | None = None  # As the thread last knew them.
    gated: str = ""  # The last commit that wavedeck landed, or the merge of a pull request of its own.
    good_bases: dict[str, tuple[str, ...]] = field(default_factory=dict)  # And the checks that each passed.
    upstream_trouble: str = ""
    paused: bool = False
    down: bool = False
    left_down: list[str] = field(default_factory=list)  # Scopes that stay down beside work started alone.
    obstructed: str = ""  # The queued ticket whose inspection found an obstacle that holds them all.
    reverted: list[str] = field(default_factory=list)  # Merges that the operator took out.
    # Each merge that `revert` was asked to take out, and the run for that, until the base is read without it.
    reverts: dict[str, str] = field(default_factory=dict)
    parking: list[str] = field(default_factory=list)  # Their tickets, until the board shows them parked.
    dropped: list[str] = field(default_factory=list)  # Until the board shows them closed.
    parked_for: dict[str, str] = field(default_factory=dict)  # A ticket, and its blocker that was dropped.
    alone_since: float | None = 0  # None while a person has a console open, or can type into a headless run.
    unanswered: bool = False  # A dialog has timed out, and the operator has done nothing since.
    last_order: tuple[str, float] = ("", 0)  # Its verb and its time,
    last_ordered: str = ""  # and its ticket.
    merge_queue: list[str] = field(default_factory=list)
    limits: dict[str, float] = field(default_factory=dict)  # Agent to the time that its usage limit ends.
    limits_met: dict[str, float] = field(default_factory=dict)  # And to the time that it last said so.
    allowances: dict[str, dict[str, Allowance]] = field(default_factory=dict)  # By agent and window.
    hosts: dict[str, HostState] = field(default_factory=dict)


@dataclass
class State:
    shared: SharedState = field(default_factory=SharedState)
    scopes: dict[str, Scope] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)
    # The values below are replaced, never changed, which lets the store skip them at a glance.
    queued: GroupedDict[str, Queued] = field(default_factory=GroupedDict)
    past: PackedDict[str, Run, RunOutline] = field(default_factory=lambda: PackedDict(RunOutline.of))
    merges: TrackedDict[str, Merge] = field(default_factory=TrackedDict)  # By commit, the oldest first.
    jobs: dict[int, PendingJob] = field(default_factory=dict)
    writes: dict[str, StatusWrite] = field(default_factory=dict)
    graphs: dict[str, Graph] = field(default_factory=dict)
    # Tickets that wavedeck finished, and whether the board has shown them as done since.
    closed: TrackedDict[str, bool] = field(default_factory=TrackedDict)

    @cached_property
    def memos(self) -> dict[type, Any]:
        """What rules remember so as to skip work. It is not stored, and no decision depends on it."""
        return {}
