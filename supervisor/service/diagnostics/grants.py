"""What a sandbox could be allowed, so that a command that works only outside it works inside too."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...engine.job_base import JobSettings
from ...secret_values import is_secret
from ...system.git.worktree import Worktree
from ...system.sandbox import mirrors, toolchains, variables
from ...system.sandbox.confinement import HostRefusal
from ...system.sandbox.reach import is_loopback
from ...system.trees import names_in

NET = Path("/proc/net")
SHELVES = ("/opt", "/srv", "/mnt", "/data")  # Where tools and data are kept, besides HOME.
BROAD = "/tmp /var /var/tmp /var/lib /run /var/run /run/user /home /opt /srv /mnt /media"
RECIPES = "Makefile justfile package.json pyproject.toml tox.ini conftest.py tests/conftest.py"
PATH = re.compile(r"(?<![\w.~}-])(?:~|\$HOME|\$\{HOME\})?/[\w.@+/-]+")
QUOTED_PATH = re.compile(r"""["'‘](/[^"'’\n]+)""")
MOST_READ, MOST_PLACES = 200_000, 400


class Grant(NamedTuple):
    """One more entry for a key of the settings."""

    key: Literal["env", "ports", "network", "copy", "read", "write"]
    value: str


HOST_NETWORK = Grant("network", "host")


def granted(settings: JobSettings, grants: Sequence[Grant]) -> JobSettings:
    box = settings.sandbox
    written = tuple(f"{value}/" for key, value in grants if key == "write")

    def more(wanted: str) -> tuple[str, ...]:
        return tuple(value for key, value in grants if key == wanted)

    reach = box.network if isinstance(box.network, tuple) else ("public",) * box.reaches_public
    update: dict[str, Any] = {
        "env": (*box.env, *more("env")),
        "ports": (*box.ports, *map(int, more("ports"))),
        # What is to be written must not be made read-only again.
        "read": (*box.read, *(name for name in more("read") if not f"{name}/".startswith(written))),
        "write": (*box.write, *more("write")),
    }
    if hosts := more("network"):
        box = replace(box, network="host" if HOST_NETWORK in grants else (*reach, *hosts))
    return replace(settings, copy=(*settings.copy, *more("copy")), sandbox=replace(box, **update))


def lines_granting(settings: JobSettings, grants: Sequence[Grant]) -> Iterator[str]:
    """Each takes the place of the key's present line."""
    settings, keys = granted(settings, grants), dict.fromkeys(grant.key for grant in grants)
    values = {**settings.sandbox.by_key(), "copy": settings.copy}
    for table in ("sandbox", "gates"):
        if own := [key for key in keys if (key == "copy") == (table == "gates")]:
            yield f"Under [{table}] in .wavedeck/config.toml, set:"
            yield from (f"  {key} = {json.dumps(values[key], ensure_ascii=False)}" for key in own)


class Suspects:
    """Lists grants with the most harmless first. It only reads: nothing is connected to."""

    def __init__(self, worktree: Worktree, env: Mapping[str, str], since: float) -> None:
        """`since` is when the commands began to run outside."""
        self._root, self._folder, self._env, self._since = worktree.repo.folder, worktree.folder, env, since
        self._home = home = variables.home_of(env)
        self._ours = (worktree.place.common, worktree.place.private.parents[1], *worktree.confinement.hidden)
        mixed = (home / name for name in toolchains.MIXED.split())
        self._mixed = (home, *mixed, *map(Path, SHELVES), self._root.parent)
        self._whole = (
            *(*self._ours, *self._mixed, self._root, *map(Path, BROAD.split())),
            Path(f"/run/user/{os.getuid()}"),
            *(home / name for name in (variables.INSTALLED, *mirrors.DOWNLOAD_CACHES)),
        )
        inside = variables.passed(env, worktree.confinement.settings.env)
        self._names = [
            name
            for name in sorted(env, key=lambda name: (is_secret(name, env[name]), name))
            if inside.get(name) != env[name] and re.fullmatch(r"(?!(?:PATH|HOME|_|SHLVL)$)[\w.-]+", name)
        ]
        self._ports, self._sockets = _listening_ports(), _listening_sockets()
        listed = worktree.repo.attempt("ls-files", "-z", "--others", "--directory").fields
        self._untracked = [self._root / name for name in listed]

    def named_in(self, text: str, refusals: Iterable[HostRefusal]) -> list[Grant]:
        """By the text, by the files that it names, and by the values of the variables that those name."""
        text = text.replace(f"{self._folder}/", " ")
        files = {*re.findall(r"[\w.][\w./-]*", text), *RECIPES.split()}
        text = "\n".join([text, *(_start_of(self._root / name) for name in sorted(files))])
        words = set(re.findall(r"\w+", text))
        names = [name for name in self._names if name in words]
        text = "\n".join([text, *(self._env[name] for name in names)])
        numbers = set(re.findall(r"\d+", text))
        refused = (refusal.endpoint.host for refusal in refusals)
        paths = [*self._paths_in(text), *(path for path in self._untracked if path.name in text)]
        return [
            *(Grant("env", name) for name in names),
            *(Grant("ports", port) for port in self._ports if port in numbers),
            *(Grant("network", host) for host in refused if not is_loopback(host)),
            *self._showing(paths, named=True),
        ]

    def unnamed(self) -> Iterator[list[Grant]]:
        """In lots, each wider than the one before."""
        # These would lead tools to places that are not there.
        misleads = variables.any_of("XDG_* TMP* TEMP GIT_* *_PROXY TMUX*", re.I)
        apart = (misleads.match, variables.LEFT_OUT.match, variables.REDIRECTED.get)
        names = [name for name in self._names if all(test(name) is None for test in apart)]
        yield [*(Grant("env", name) for name in names), *(Grant("ports", port) for port in self._ports)]
        places = [
            *self._paths_in("\n".join(self._env[name] for name in names)),
            *self._untracked,
            *(folder / name for folder in self._mixed for name in _names_if_readable(folder)),
        ]
        yield self._showing(places, named=False)
        yield self._showing(self._sockets, named=False)
        yield [HOST_NETWORK]

    def exposure(self, grant: Grant) -> str | None:
        key, value = grant
        if grant == HOST_NETWORK:
            return "That lets agents reach every service of this machine and of its networks."
        if key == "env" and is_secret(value, self._env[value]):
            return f"Agents can then read the secret in {value}."
        if key not in ("read", "write", "copy"):
            return None
        path = self._home / value[2:] if value.startswith("~/") else self._root / value
        if path.is_socket() or any(socket.is_relative_to(path) for socket in self._sockets):
            return f"A socket at {value} is a way out of the sandbox: agents can do all that its server does."
        if self._has_keys(path):
            return f"{value} may hold keys or logins, which agents can then read and use."
        return f"Agents can then change {value}, and you may later run what is there." * (key == "write")

    def _paths_in(self, text: str) -> Iterator[Path]:
        """Each, or what exists of it, and the widest folder above that holds one thing."""
        for name in dict.fromkeys([*PATH.findall(text), *QUOTED_PATH.findall(text)]):
            expanded = re.sub(r"^(?:~|\$HOME|\$\{HOME\})", lambda _: str(self._home), name.rstrip("."))
            path = Path(os.path.normpath(expanded))
            for each in dict.fromkeys((path, Path(os.path.realpath(path)) if self._is_fit(path) else path)):
                fit = list(filter(self._is_fit, (each, *each.parents)))
                yield from (*fit[:2], *fit[-1:])

    def _is_fit(self, path: Path) -> bool:
        return (
            str(path).isprintable()
            and not f"{path}/".startswith((*toolchains.PRESENT, "//"))
            and os.access(path, os.R_OK)
            and not any(whole.is_relative_to(path) for whole in self._whole)
            and not any(map(path.is_relative_to, self._ours))
        )

    def _showing(self, paths: Iterable[Path], *, named: bool) -> list[Grant]:
        grants = []
        for path in sorted([*filter(self._is_fit, dict.fromkeys(paths))][:MOST_PLACES], key=self._has_keys):
            if in_checkout := path.is_relative_to(self._root):
                name = str(path.relative_to(self._root))
            else:
                name = f"~/{path.relative_to(self._home)}" if path.is_relative_to(self._home) else str(path)
            grants.append(Grant("read", name))
            if in_checkout and path in self._untracked and path.is_file():
                grants.append(Grant("copy", re.sub(r"[*?\[]", r"[\g<0>]", name)))
            elif not (in_checkout or path.is_socket()) and (named or self._was_written(path)):
                grants.append(Grant("write", name))
        return grants

    def _has_keys(self, path: Path) -> bool:
        names = (path.name, *_names_if_readable(path))
        logins = variables.any_of(".npmrc .docker .claude.json hosts.yml gcloud .azure *.pem keyrings")
        return bool(toolchains.KEY_FOLDERS.intersection((*path.parts, *names))) or any(
            toolchains.CREDENTIALS.match(name) or logins.match(name) for name in names
        )

    def _was_written(self, path: Path) -> bool:
        for each in (path, *(path / name for name in _names_if_readable(path))):
            with suppress(OSError):
                if each.stat().st_mtime >= self._since:
                    return True
        return False


def _names_if_readable(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(names_in(folder))[:MOST_PLACES]
    return []


def _start_of(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open(errors="replace") as file:
                return "" if "\0" in (text := file.read(MOST_READ)) else text
    return ""


def _table(name: str) -> list[list[str]]:
    with suppress(OSError):
        return [line.split(None, 7) for line in (NET / name).read_text(errors="replace").splitlines()[1:]]
    return []


def _listening_ports() -> list[str]:
    """Those that answer on loopback."""
    ports = set()
    for _, local, _, state, *_ in (*_table("tcp"), *_table("tcp6")):
        address, port = local.split(":")
        words = (bytes.fromhex(address[at : at + 8])[::-1] for at in range(0, len(address), 8))
        if state == "0A" and is_loopback(str(ip_address(b"".join(words)))):
            ports.add(int(port, 16))
    return [str(port) for port in sorted(ports)]


def _listening_sockets() -> list[Path]:
    names = [row[7] for row in _table("unix") if len(row) > 7 and row[3] == "00010000" and row[7][0] == "/"]
    # Clients often go by way of the link /var/run, which a sandbox lacks.
    return [*map(Path, names), *(Path(f"/var{name}") for name in names if name.startswith("/run/"))]
