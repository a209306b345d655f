"""The transport that a host's settings ask for."""

from collections.abc import Mapping
from pathlib import Path

from ...settings import HostSettings
from .containers import ContainerTransport
from .prefixes import SSH_ENV, own_prefix, ssh_prefix
from .transport import PlainTransport, Transport


def transport_for(host: HostSettings, label: str, root: Path, env: Mapping[str, str]) -> Transport:
    """`label` marks the containers of this repository and host. A relative path starts at `root`."""
    if host.kubernetes:
        from .pods import PodTransport  # It loads the YAML parser.

        return PodTransport(host.kubernetes, host.python, label, root, env)
    if host.container:
        return ContainerTransport(host.container, host.python, label, root, env)
    if host.ssh:
        return PlainTransport({**env, **SSH_ENV}, ssh_prefix(host.ssh))
    return PlainTransport(env, own_prefix(host.prefix, host.terminal_prefix, root))
