"""How an agent is spoken to. Jobs know a runner by this protocol alone."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from ...agents.profile import Profile
from ...engine.agent_jobs import (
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
    Watched,
)
from ...settings import Settings


class AgentRunner(Protocol):
    """Its agents outlive it. Each job may be run again after a crash, and adopts what its first run did."""

    def configure(self, settings: Settings, profiles: Mapping[str, Profile], env: Mapping[str, str]) -> None:
        """Called before any job, and whenever one of these changes."""

    def follow(self, watched: Sequence[Watched]) -> None:
        """From now on, tells the engine `AgentSeen` and `Reported` of these launches and no others."""

    async def launch(self, job: Launch) -> Launched: ...

    async def deliver(self, job: Deliver) -> Delivered: ...

    async def answer(self, job: Answer) -> Answered: ...

    async def check_idle(self, job: CheckIdle) -> IdleChecked: ...

    async def dismiss(self, job: Dismiss) -> None:
        """May be called at any moment, and again while it is under way."""

    async def dismiss_after(self, number: int) -> None:
        """Ends the launches with higher numbers, which a store that has lost its last writes forgot."""

    async def screen(self, launch: LaunchId, ansi: bool) -> str | None:
        """What a person would see of the agent; None if it has no pane."""

    async def keep_transcripts(self, ticket: str) -> None:
        """Saves what the ticket's agents have said so far. That is done anyway when each is ended."""

    async def close(self, kill: bool) -> None:
        """Stops following. With `kill`, also ends every agent."""
