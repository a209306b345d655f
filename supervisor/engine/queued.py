"""A ticket in the queue. It is stored, so a new field needs a default."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from .needs import Hold, Need


@dataclass(frozen=True, slots=True)
class Queued:
    """A ticket that the supervisor may start, but has not accepted yet."""

    scope: str
    explicit: bool = False
    chain: int = 1
    unseen: bool = False  # No person is known to have seen it, and an agent may have written it.
    vouched: str = ""  # The digest of the text that the operator queued.
    first: int = 0  # Set by `queue --next`. The highest goes first.
    agent: str | None = None  # These two are the operator's choice, over the ticket's.
    model: str | None = None
    hold: Hold | None = None
    need: Need | None = None
    job: int | None = None
    startable: bool = False  # Only its turn holds it back.
    obstacle: str = ""  # What the last inspection found.
    branch: str = ""  # The one that it was about.
    not_before: float = 0

    def groups(self) -> Iterator[Hashable]:
        """By which the queue finds it."""
        if self.startable or (self.hold and self.hold.code == "cannot-start"):
            yield "unheld"
        if self.startable:
            yield "startable", self.scope
        if self.job and not self.obstacle:
            yield "inspected"
        if self.hold and self.hold.code == "usage-limit":
            yield "limited"
        yield ("needs", self.need.code) if self.need else ("waits", self.scope)
