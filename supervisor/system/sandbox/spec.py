"""What a confined process can see and reach. It starts from nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple


class Endpoint(NamedTuple):
    host: str
    port: int


@dataclass(frozen=True)
class Mount:
    """One on a longer path lies over one on a shorter path. Of two on the same path, the later wins."""

    mode: Literal["read", "write", "hide"]  # What is hidden looks empty, and cannot be written.
    path: Path
    source: Path | None = None  # If what is seen there lies elsewhere.


@dataclass(frozen=True)
class Network:
    reach: Literal["public", "none", "host"] | tuple[str, ...] = "none"  # Or names, as in `*.example.com`.
    # Reached whatever `reach` says, and wherever they are. One on loopback answers at its own port inside.
    endpoints: tuple[Endpoint, ...] = ()
    proxies: Mapping[str, str] = field(default_factory=dict, repr=False)  # The user's `*_proxy` variables.


@dataclass(frozen=True)
class Sandbox:
    """Besides the system's own folders, which are read-only."""

    mounts: Sequence[Mount]
    env: Mapping[str, str] = field(repr=False)  # All of it.
    network: Network = Network()
