"""The work that the engine hands to the service, and the results that come back.

A job is recorded before it starts and run again after a crash, so each must be safe to repeat.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from ..board.pull_request import PullRequest
from ..board.ticket import Status
from ..validation import Rule
from .agent_jobs import (
    Answer,
    Answered,
    CheckIdle,
    Deliver,
    Delivered,
    Dismiss,
    IdleChecked,
    Launch,
    Launched,
    LaunchId,
)
from .job_base import BaseJob, Checkout


@dataclass(frozen=True)
class Inspect(BaseJob):
    """Looks for anything that makes it unsafe to accept a ticket. Makes nothing."""

    checkout: Checkout
    resuming: bool = False  # The branch and worktree were kept from a run that was given up.
    adopts: bool = False  # The store knows of no earlier run of the ticket.
    do: Literal["inspect"] = "inspect"


@dataclass(frozen=True)
class Clear:
    """Nothing is in the way."""


@dataclass(frozen=True)
class Adopted:
    """Nothing is in the way, and the ticket already has a worktree, on this branch."""

    branch: str


@dataclass(frozen=True)
class Obstacle:
    reason: str
    shared: bool = False  # It lies in the repository, and would hold any other ticket too.


@dataclass(frozen=True)
class Undo:
    """The merge that a revert takes out."""

    commit: str
    onto: str  # Where the base was before it, if that is known.
    head: str
    parks: tuple[str, ...]  # Its tickets.
    subject: str

    @property
    def body(self) -> str:
        """In git's words, by which other tools know a revert too."""
        return f"This reverts commit {self.commit}."


@dataclass(frozen=True)
class Prepare(BaseJob):
    """Makes the branch and worktree, copies files, runs the setup commands and reads the ticket."""

    checkout: Checkout
    work: str | None
    beneath: tuple[str, ...] = ()  # Commits of the blockers that a new branch is stacked on.
    undo: Undo | None = None  # A new branch starts with that revert.
    do: Literal["prepare"] = "prepare"


@dataclass(frozen=True)
class StaysHome:
    """The run was put on another host, but has a worktree here from before."""


@dataclass(frozen=True)
class Prepared:
    head: str
    text: str


@dataclass(frozen=True)
class HandIn(BaseJob):
    """Commits what was left uncommitted, and pins the result."""

    checkout: Checkout
    message: str
    work: str | None
    stacked: tuple[str, ...] = ()
    ends_turn: bool = False  # Its folder may hold work of which there is no copy.
    do: Literal["hand-in"] = "hand-in"


@dataclass(frozen=True)
class HandedIn:
    head: str
    files: tuple[str, ...] = ()
    guarded: tuple[str, ...] = ()  # Changed settings, workflows or other tickets: a person must see them.
    text: str = ""  # Of the work.
    weakens: tuple[str, ...] = ()  # Each way in which the change may weaken the checks, in a line.
    more_files: int = 0  # Beyond those that `files` names.


@dataclass(frozen=True)
class Update(BaseJob):
    """Merges a commit (by default the base) into the worktree, and leaves any conflict for the agent."""

    checkout: Checkout
    commit: str | None = None
    replaces: str | None = None  # An earlier version of that commit, whose changes are to go.
    fetch: bool = False
    shipped: dict[str, str] = field(default_factory=dict)  # As a build's `landed_as`.
    do: Literal["update"] = "update"


@dataclass(frozen=True)
class Updated:
    merging: str  # The commit that was asked for.
    conflicts: tuple[str, ...] = ()


@dataclass(frozen=True)
class SetAside(BaseJob):
    """Moves work that was given up to a branch of its own, and takes the checkout back to before it."""

    checkout: Checkout
    branch: str  # Gets a number if another commit already has that name.
    back_to: str  # Empty for the base.
    do: Literal["set-aside"] = "set-aside"


@dataclass(frozen=True)
class WasSetAside:
    head: str
    branch: str  # Empty if there was nothing to keep.


@dataclass(frozen=True)
class KeepWork(BaseJob):
    """Commits whatever a dropped run has left uncommitted, with no hooks."""

    checkout: Checkout
    do: Literal["keep-work"] = "keep-work"


@dataclass(frozen=True)
class ClosePullRequest(BaseJob):
    """Closes the branch's open pull request. If the one of this `number` is merged, returns it instead."""

    checkout: Checkout
    number: int | None
    do: Literal["close-pr"] = "close-pr"


@dataclass(frozen=True)
class RunCommand(BaseJob):
    checkout: Checkout
    command: str
    env: dict[str, str] = field(default_factory=dict)
    visit: str = ""  # The same for each attempt at one visit to the node, and for no other.
    do: Literal["command"] = "command"


@dataclass(frozen=True)
class Build(BaseJob):
    """Makes the candidate: `onto` merged with `head`, with the tickets in `closes` set to done."""

    checkout: Checkout
    onto: str
    head: str
    closes: tuple[str, ...]
    message: str
    shipped: tuple[str, ...] = ()  # Commits beneath `head` that have landed, perhaps squashed or rebased.
    landed_as: dict[str, str] = field(default_factory=dict)  # Those on the base, and their commits there.
    undo: Undo | None = None  # Then the tickets are parked instead.
    status_only: bool = False  # The status may land with no work beneath it.
    do: Literal["build"] = "build"


@dataclass(frozen=True)
class Built:
    outcome: Literal["built", "conflict", "empty", "contained"]
    commit: str = ""
    closed: tuple[str, ...] = ()  # Those of `closes` whose status is in the commit.
    conflicts: tuple[str, ...] = ()
    authored: bool = False  # The contained commit was made on the branch, and not taken from the base.


@dataclass(frozen=True)
class Gate(BaseJob):
    """Runs setup and these checks on a commit."""

    commit: str
    checks: tuple[str, ...]
    folder: str
    slot: int
    alone: bool
    purpose: str
    do: Literal["gate"] = "gate"


@dataclass(frozen=True)
class CommandResult:
    """How the gates or a command node ended."""

    passed: bool
    command: str = ""  # The one that failed.
    tail: str = ""
    seconds: float = 0
    reused_setup: bool = False


@dataclass(frozen=True)
class Land(BaseJob):
    """Moves the base from `onto` to `commit`, if the base and the branch are still where they were."""

    checkout: Checkout
    onto: str
    head: str
    commit: str
    do: Literal["land"] = "land"


@dataclass(frozen=True)
class Landing:
    outcome: Literal["landed", "base-moved", "branch-moved"]


@dataclass(frozen=True)
class Probe(BaseJob):
    """Says whether the operator's checkout would now let a candidate land."""

    onto: str
    commit: str
    do: Literal["probe"] = "probe"


@dataclass(frozen=True)
class Sync(BaseJob):
    """Fast-forwards the base to its upstream."""

    do: Literal["sync"] = "sync"


@dataclass(frozen=True)
class Pull(BaseJob):
    """Syncs until the base holds a commit that was merged on the remote."""

    commit: str
    pushed: str = ""  # The candidate that it merged.
    built_on: str = ""
    do: Literal["pull"] = "pull"


@dataclass(frozen=True)
class Pulled:
    onto: str  # Where the base was before the merge.


@dataclass(frozen=True)
class Publish(BaseJob):
    """Pushes a candidate to the ticket's branch on the remote, and opens or finds its pull request."""

    checkout: Checkout
    head: str
    commit: str
    replaces: tuple[str, ...]  # The commits that the remote branch may be at.
    title: str
    body: str
    number: int | None = None  # Of its open pull request.
    do: Literal["publish"] = "publish"


@dataclass(frozen=True)
class ReadPullRequest(BaseJob):
    number: int
    do: Literal["read-pr"] = "read-pr"


@dataclass(frozen=True)
class MergePullRequest(BaseJob):
    number: int
    onto: str
    commit: str
    checkout: Checkout | None = None
    head: str = ""  # What was handed in. If the checkout holds anything else, nothing is merged.
    do: Literal["merge-pr"] = "merge-pr"


@dataclass(frozen=True)
class WriteStatus(BaseJob):
    ticket: str
    status: Status
    do: Literal["write-status"] = "write-status"


@dataclass(frozen=True)
class Clean(BaseJob):
    """Ends a run's agents, and removes its worktree and branch unless they hold unmerged work."""

    checkout: Checkout
    merged: str | None  # A commit known to have shipped, which after a squash the base does not contain.
    launches: tuple[LaunchId, ...] = ()
    do: Literal["clean"] = "clean"


@dataclass(frozen=True)
class Failed:
    reason: str
    transient: bool = False  # Worth trying again: a held lock, a network fault.
    shortage: bool = False  # Of disk, memory, processes or file descriptors, which is waited out.
    commit_lost: bool = False  # A candidate that the job names has been pruned.
    retry_after: float = 0  # A service asks for this much patience, which it gets however often it asks.


Job = Annotated[
    Inspect | Prepare | Launch | Deliver | Answer | Dismiss | HandIn | Update | SetAside | RunCommand
    | Build | Gate | Land | Probe | Sync | Pull | Publish | ReadPullRequest | MergePullRequest
    | CheckIdle | KeepWork | ClosePullRequest | WriteStatus | Clean,
    Rule("Field", discriminator="do"),
]  # fmt: skip
Result = (
    Clear | Obstacle | Prepared | Launched | Delivered | Answered | HandedIn | Updated
    | Built | CommandResult | Landing | WasSetAside | StaysHome | Adopted | Pulled | PullRequest
    | IdleChecked | Failed
)  # fmt: skip
