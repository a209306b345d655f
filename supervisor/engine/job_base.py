"""What every job carries, so that it reads no live settings and can be done anywhere."""

from dataclasses import dataclass, field
from typing import Literal

from ..folders import WORKTREES
from ..settings import SandboxSettings, Settings


@dataclass(frozen=True)
class JobSettings:
    """The settings as they were when the job was asked for."""

    base: str = ""
    via: Literal["merge", "pr"] = "merge"
    method: str | None = None
    repo: str | None = None
    setup: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    timeout: float = 0
    parallel: bool = True
    checks: tuple[str, ...] = ()  # To know them by. A gate runs its own.
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    confined: bool = False
    own_commands: tuple[str, ...] = ()  # The words of those that are the operator's, and never confined.
    message: str | None = None  # The template.
    host: str = ""  # Where its work folder is, if not on this machine,
    placement: int = 0  # and the number that its run was given when it was put there.
    inputs: tuple[str, ...] | None = None  # Of setup, if the operator has named them.

    @classmethod
    def of(cls, settings: Settings, *, confined: bool = False) -> "JobSettings":
        ship, gates = settings.ship, settings.gates
        shipping = (settings.base or "", ship.via, ship.method, settings.tracker.repo)
        setup = (tuple(gates.setup), tuple(gates.copy), gates.timeout, gates.parallel)
        own = (*settings.tracker.command, *settings.notify.command)
        for host in settings.hosts.values():
            own += (*host.prefix, *host.terminal_prefix, *(host.container.options if host.container else ()))
            own += (host.kubernetes.manifest,) if host.kubernetes and host.kubernetes.manifest else ()
        checks, inputs = tuple(gates.check or ()), None if gates.inputs is None else tuple(gates.inputs)
        return cls(*shipping, *setup, checks, settings.sandbox, confined, own, ship.message, inputs=inputs)


@dataclass(frozen=True)
class BaseJob:
    settings: JobSettings = field(default_factory=JobSettings, kw_only=True)  # Filled in by `Context.start`.


@dataclass(frozen=True)
class Checkout:
    """A run's branch and worktree."""

    ticket: str
    branch: str
    folder: str

    @classmethod
    def of(cls, ticket: str, branch: str = "") -> "Checkout":
        return cls(ticket, branch or ticket.lower(), f"{WORKTREES}/{ticket}")


@dataclass(frozen=True)
class Change:
    """A commit, and the unlanded commits of other tickets that it is stacked on."""

    head: str
    stacked: tuple[str, ...] = ()


@dataclass(frozen=True)
class Placed:
    """A run whose work folder is on another host. Whatever else a host holds is left over."""

    checkout: Checkout
    host: str
    placement: int
    launches: tuple[int, ...]
