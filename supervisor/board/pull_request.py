"""What the engine knows of a pull request."""

from dataclasses import dataclass
from typing import Literal

# pending: CI is running or the forge has not decided yet. person: a draft, or an approval is missing.
Readiness = Literal["ready", "pending", "enqueued", "person", "behind", "conflicting"]


@dataclass(frozen=True)
class Remark:
    """A failed CI check, or changes requested by someone with write access."""

    key: str  # Stable, so that one remark goes back to the agent once.
    text: str


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    head: str
    merge_commit: str | None = None
    readiness: Readiness = "pending"
    remarks: tuple[Remark, ...] = ()
    waits_for: str = ""  # Why it needs a person, to follow "The pull request".
