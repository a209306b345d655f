"""Reads how the user has set an agent up, and works out what of that goes into its sandbox."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from string import Template
from typing import Any

from ...agents.profile import Profile, SandboxRules, Vendor
from ...errors import Refusal
from ...settings import overlay
from ...system.git.command import Git
from ...system.sandbox.bubblewrap import SYSTEM
from ...system.sandbox.credentials import as_toml, shows_secret
from ...system.sandbox.mirrors import endpoints_in
from ...system.sandbox.spec import Endpoint, Mount
from ...system.sandbox.variables import home_of
from ...system.sandbox.watching import LARGEST, FilesRead
from ...toml_files import parse_toml

TABLES = (".json", ".jsonc", ".toml", ".conf.yml", "/config.yaml")
JSON_COMMENT = r"(?>//.*|/\*(?s:.*?)\*/)"
JSON_EXTRAS = re.compile(rf'("(?:\\.|[^"\\])*")|{JSON_COMMENT}|,(?=(?:\s|{JSON_COMMENT})*[]}}])')
DOTENV = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*+["']?+((?<=")[^"\n]*|(?<=')[^'\n]*|(?!#)\S*)""", re.M
)
FILE_IN_COMMAND = re.compile(r"""(?<![^\s"'=:])(?:~|\$HOME|\$\{HOME\})?/[^\s"';|&)}]+""")
REFERENCE = re.compile(r"\{env:(\w+)\}|\$\{?(\w+)\}?")
LINK_DEPTH = 3
TRACKED = ("ls-files", "--error-unmatch", "--")


def fits(name: str, wildcards: Iterable[str]) -> bool:
    return any(fnmatchcase(name, wildcard) for wildcard in wildcards)


def parse_table(name: str, text: str, origin: object) -> dict[str, Any]:
    if name.endswith(".toml"):
        return parse_toml(text.encode(), str(origin))
    import yaml

    try:
        if name.endswith((".yml", ".yaml")):
            table = yaml.safe_load(text)
        else:
            table = json.loads(JSON_EXTRAS.sub(lambda found: found[1] or "", text).strip() or "{}")
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        place = getattr(error, "lineno", None) or getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise Refusal(f"{origin} cannot be read, at line {place}. Correct the file and try again.") from None
    return table if isinstance(table, dict) else {}


def table_text(name: str, table: Mapping[str, Any]) -> str:
    if name.endswith(".toml"):
        return "".join(f"{as_toml(key)} = {as_toml(value)}\n" for key, value in table.items())
    return json.dumps(table, ensure_ascii=False, indent=2, default=str)  # It is YAML too.


def leaves(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, f"{name}.{key}".removeprefix("."))
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(inner, name)
    elif value is not None:
        yield name, str(value)


def users_file(rules: SandboxRules, env: Mapping[str, str], name: str) -> Path:
    """Where the user keeps it, which a variable may have moved."""
    for folder, moved in rules.folders.items():
        place = Template(moved).safe_substitute(env)
        if Path(name).is_relative_to(folder) and os.path.isabs(place) and "$" not in place:
            return place / Path(name).relative_to(folder)
    return home_of(env) / name


class AgentSetup:
    """Files are named by their paths from HOME. `facts` are all its variables, settings and options."""

    def __init__(self, profile: Profile, env: Mapping[str, str], root: Path) -> None:
        self.rules, self.home, self._env = profile.sandbox, home_of(env), env
        self.files: dict[str, bytes] = {}
        self.tables: dict[str, dict[str, Any]] = {}
        self.mounts: list[Mount] = []
        for pattern in self.rules.settings:
            folder, _, last = pattern.rpartition("/")
            for path in sorted(self._source(folder).glob(last)):
                self._take(os.path.join(folder, path.name), path)
        for own, name in self.rules.checkout.items():
            path = root / own
            # One that is tracked is in the worktree already, and a ticket may have made it.
            if (
                path.is_file()
                and path.resolve() == root.resolve() / own
                and not Git(root).succeeds(*TRACKED, own)
            ):
                self._take(name, path)

        texts = (FilesRead().text(self._source(name)) for name in self.rules.env_files)
        given = dict(pair for text in texts for pair in DOTENV.findall(text)) | dict(env)
        written = [leaf for table in self.tables.values() for leaf in leaves(table)]
        options = re.findall(
            r"(?:^| )(?:--)?(\w[\w.-]*)[= ]\"?([^-\s\"][^\s\"]*)", " ".join(profile.command[1:])
        )
        given |= {name[4:]: value for name, value in written if name.startswith("env.")}
        given |= {name: value for name, value in profile.env.items() if "{" not in value}
        written = [*(leaf for leaf in written if not leaf[0].startswith("env.")), *options]
        # A setting that is for the model may name the variable, or the file, that holds its value.
        for_model = (*self.rules.keys, *self.rules.urls, *self.rules.key_helpers)
        self.named = [value for name, value in written if fits(name, self.rules.names_variables)]
        referred = [
            a or b for name, text in written if fits(name, for_model) for a, b in REFERENCE.findall(text)
        ]

        def passing(vendors: Iterable[Vendor]) -> dict[str, str]:
            wanted = [*self.named, *referred, *(name for each in vendors for name in (*each.keys, *each.env))]
            return {
                k: value for k, value in given.items() if value and fits(k, wanted) and "_ADMIN_" not in k
            }

        hints = "\n".join(f"{name}={value}" for name, value in (*passing([self.rules]).items(), *written))
        vendors = [self.rules.vendors[name] for name in self.rules.uses]
        self.vendors = [self.rules, *(each for each in vendors if _is_used(each, hints, given))]
        self.variables = passing(self.vendors)
        self.facts = [
            *self.variables.items(),
            *((name, REFERENCE.sub(lambda r: given.get(r[1] or r[2], ""), value)) for name, value in written),
        ]
        for text in self.values((*for_model, *self.rules.names_files, "GOOGLE_APPLICATION_CREDENTIALS")):
            self.mounts += [Mount("read", path, path.resolve()) for path in self._unseen(text)]
        for name in self.rules.read:
            self._show(path := self.home / name.removeprefix("~/"), path, 0)
        self.tables = {name: self._pruned(table, "") or {} for name, table in self.tables.items()}

    def values(self, wildcards: Iterable[str]) -> list[str]:
        wildcards = list(wildcards)
        return [value for name, value in self.facts if value and fits(name, wildcards)]

    @property
    def has_key(self) -> bool:
        """Or a model that needs none."""
        keys = [*self.rules.key_helpers, *self.named, *(name for each in self.vendors for name in each.keys)]
        return bool(self.values(keys)) or len(self.values(self.rules.keyless)) > len(self.named)

    @property
    def endpoints(self) -> tuple[Endpoint, ...]:
        hosts = (Template(h).safe_substitute(self.variables) for each in self.vendors for h in each.hosts)
        urls = (host if "://" in host else f"https://{host}" for host in hosts if "$" not in host)
        return endpoints_in("\n".join([*urls, *self.values(self.rules.urls)]))

    def _unseen(self, command: str) -> list[Path]:
        """The files that a command names, and that a sandbox does not have."""
        there = list(map(Path, (*SYSTEM, "/dev", "/proc")))
        there += [*(mount.path for mount in self.mounts), *(self.home / name for name in self.files)]
        paths = (
            Path(re.sub(r"^[^/]+", lambda _: str(self.home), p)) for p in FILE_IN_COMMAND.findall(command)
        )
        files = (path for path in paths if os.path.isfile(path) and not any(map(path.is_relative_to, there)))
        return [path for path in files if shutil.which(path.name, path=self._env.get("PATH")) != str(path)]

    def _source(self, name: str) -> Path:
        return users_file(self.rules, self._env, name)

    def _take(self, name: str, path: Path) -> None:
        if path.is_dir():
            self._show(self.home / name, path, LINK_DEPTH)
        elif name.endswith(TABLES):
            table = parse_table(name, FilesRead().text(path), path)
            self.tables[name] = overlay(self.tables.get(name, {}), table)
        elif path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= LARGEST:
            self.files[name] = b"\n".join([*filter(None, [self.files.get(name)]), path.read_bytes()])

    def _show(self, place: Path, path: Path, depth: int) -> None:
        """With what the links in it lead to, as a dotfile manager leaves them."""
        real = Path(os.path.realpath(path))
        private = (self.home, *map(self._source, self.rules.folders))
        if not real.exists() or any(each.resolve().is_relative_to(real) for each in private):
            return
        self.mounts.append(Mount("read", place, real))
        for folder, inner, files in os.walk(real) if depth else ():
            steps = Path(folder).relative_to(real)
            for link in filter(Path.is_symlink, (Path(folder, name) for name in (*inner, *files))):
                target = Path(os.path.normpath(place / steps / link.readlink()))
                if not target.is_relative_to(place) and not place.is_relative_to(target):
                    self._show(target, link, depth - 1)
            if len(steps.parts) >= LINK_DEPTH - 1:
                inner.clear()

    def _pruned(self, value: Any, name: str) -> Any:
        """None for what must stay outside, and for a hook that could only fail inside."""
        if fits(name, self.rules.drop):
            return None
        if isinstance(value, list):
            return [kept for inner in value if (kept := self._pruned(inner, name)) is not None]
        if not isinstance(value, dict):
            variable = name.removeprefix("env.")
            foreign = variable != name and variable not in self.variables
            return None if foreign and shows_secret(variable, str(value)) else value
        if fits(name, self.rules.commands) and isinstance(command := value.get("command"), str):
            first = re.match(r"\s*([\w.-]+)(?:\s[^;&|]*)?$", command)
            if self._unseen(command) or (first and not shutil.which(first[1], path=self._env.get("PATH"))):
                return None
        pairs = (
            (key, self._pruned(inner, f"{name}.{key}".removeprefix("."))) for key, inner in value.items()
        )
        return {key: inner for key, inner in pairs if inner is not None}


def _is_used(vendor: Vendor, hints: str, given: Mapping[str, str]) -> bool:
    """A cloud's keys open much else, so they go in only if the agent is set up to use that cloud."""
    if vendor.when:
        return bool(re.search(vendor.when, hints))
    return any(value and fits(name, (*vendor.keys, *vendor.env)) for name, value in given.items())
