"""The transport that a host's settings ask for."""

from collections.abc import Mapping
from pathlib import Path

from ...settings import HostSettings
from .transport import PlainTransport, Prefix, Transport


def transport_for(host: HostSettings, label: str, root: Path, env: Mapping[str, str]) -> Transport:
    """`label` marks the containers of this repository and host. A relative path starts at `root`."""
    return PlainTransport(env, Prefix(tuple(host.prefix)))
