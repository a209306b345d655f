"""Turns the settings into the sandbox of one work folder."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...settings import SandboxSettings
from ..executor import Executor, LocalExecutor
from . import mirrors, variables
from .confined import ConfinedExecutor
from .seeding import seed
from .spec import Endpoint, Mount, Network, Sandbox
from .toolchains import node_may_warn_of_proxy, toolchain_mounts

# A login shell reads /etc/profile, which may reset PATH.
PROFILE = b'export PATH="$WAVEDECK_PATH"\n'
FURNISHED = "seeded.json"  # Beside a sandbox's home: the digests of the user's files that were put there.


@dataclass(frozen=True)
class Access:
    """What some program needs, beyond what all get."""

    mounts: tuple[Mount, ...] = ()
    programs: tuple[Path, ...] = ()
    variables: tuple[str, ...] = ()  # Names, which may hold wildcards.
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    endpoints: tuple[Endpoint, ...] = ()

    def __add__(self, other: "Access") -> "Access":
        return Access(
            self.mounts + other.mounts,
            self.programs + other.programs,
            self.variables + other.variables,
            {**self.values, **other.values},
            self.endpoints + other.endpoints,
        )


NO_MORE = Access()


class HostRefusal(NamedTuple):
    endpoint: Endpoint
    settings: SandboxSettings  # Those that refused it.

    @property
    def host(self) -> str:
        return f"{self.endpoint.host}:{self.endpoint.port}"

    @property
    def notice(self) -> str:
        line = line_allowing(self.endpoint, self.settings)
        return f"The sandbox refused {self.host}. To allow it, set under [sandbox]: {line}"


Refused = Callable[[HostRefusal], None]


def line_allowing(endpoint: Endpoint, settings: SandboxSettings) -> str:
    if endpoint.host in ("localhost", "127.0.0.1", "::1"):
        return f"ports = {[*settings.ports, endpoint.port]}"
    now = settings.network if isinstance(settings.network, tuple) else ["public"] * settings.reaches_public
    return f"network = {json.dumps([*now, endpoint.host])}"


@dataclass(frozen=True)
class Confinement:
    """How one repository's work folders are confined."""

    local: LocalExecutor
    root: Path
    # What it names is mounted, so it must lead to no folder that a ticket can write.
    operators_env: Mapping[str, str] = field(repr=False)
    on: bool = False  # Even when it is not, a folder that has been confined is read in its sandbox.
    base: str = ""  # The branch that they can see besides their own.
    settings: SandboxSettings = field(default_factory=SandboxSettings)
    access: Access = NO_MORE
    hidden: tuple[Path, ...] = ()  # Whatever the settings allow.

    def executor(self, private: Path, access: Access, refused: Refused) -> Executor:
        """`private` holds the sandbox's home and its /tmp."""
        return ConfinedExecutor(
            self.local,
            lambda env: self._sandbox(private, self.access + access, env),
            lambda endpoint: refused(HostRefusal(endpoint, self.settings)),
        )

    def furnish(self, private: Path, git_config: bytes) -> None:
        files = {name: text.encode() for name, text in mirrors.home_files(self.operators_env).items()}
        files |= {".gitconfig": git_config, ".profile": PROFILE, ".zprofile": PROFILE}
        seed(_made(private / "home"), files, private / FURNISHED)

    def allowed_paths(self, home: Path) -> list[Mount]:
        def located(name: str) -> Path:
            return Path(os.path.normpath(home / name[2:] if name[:2] in ("~", "~/") else self.root / name))

        readable = (Mount("read", located(name)) for name in self.settings.read)
        return [*readable, *(Mount("write", located(name)) for name in self.settings.write)]

    def _sandbox(self, private: Path, access: Access, env: Mapping[str, str]) -> Sandbox:
        settings, home = self.settings, variables.home_of(env)
        mounts = [
            Mount("hide", self.root),  # Or a write to it would seem to succeed.
            Mount("hide", Path("/etc/environment")),
            Mount("write", Path("/tmp"), _made(private / "tmp")),
            Mount("write", home, _made(private / "home")),
            *toolchain_mounts(self.operators_env, access.programs),
            *mirrors.settings_mounts(self.operators_env, private / "settings"),
            *self.allowed_paths(home),
            *access.mounts,
        ]
        shown = [mount.path for mount in mounts if mount.mode != "hide" and not mount.source]
        mounts += [Mount("hide", path) for path in self.hidden if any(map(path.is_relative_to, shown))]
        passed = variables.passed(env, (*settings.env, *access.variables, "WAVEDECK_INPUT_*"))
        passed |= {"HOME": str(home), "WAVEDECK_PATH": passed.get("PATH", os.defpath), **access.values}
        if node_may_warn_of_proxy(self.operators_env):  # Older ones refuse the option that mutes one warning.
            passed.setdefault("NODE_NO_WARNINGS", "1")
        endpoints = (*access.endpoints, *(Endpoint("localhost", port) for port in settings.ports))
        if settings.reaches_public:
            endpoints += mirrors.mirror_endpoints(self.operators_env)
        return Sandbox(mounts, passed, Network(settings.network, endpoints, variables.proxies(env)))


def download_caches(confinement: Confinement, env: Mapping[str, str]) -> Access:
    """All that a gate's home keeps for the next gate of the repository. No agent can write it."""
    if not confinement.on:
        return NO_MORE
    home, name = variables.home_of(env), hashlib.sha256(os.fsencode(confinement.root)).hexdigest()[:16]
    caches = Path(env.get("XDG_CACHE_HOME") or home / ".cache", "wavedeck", name)
    allowed = [mount.path for mount in confinement.allowed_paths(home)]
    return Access(
        tuple(
            Mount("write", home / each, _made(caches / each.replace("/", "-")))
            for each in mirrors.DOWNLOAD_CACHES
            if not any(map((home / each).is_relative_to, allowed))
        )
    )


def _made(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
