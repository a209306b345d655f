"""The first thing that a worker is told."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WorkerStart:
    identity: str  # Of the repository and the host. One worker at a time has it.
    name: str  # Of the repository's folder.
    object_format: str
    in_container: bool
    path: tuple[str, ...]  # To put before its PATH.
    asks_shell: bool  # For the PATH of a login.
