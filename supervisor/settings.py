"""Settings: the repository's `.wavedeck/config.toml`, laid over the user's own file."""

import re
from collections.abc import Iterable
from dataclasses import field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from .budget import NO_BUDGET, Budget, parse_budget
from .codes import Status
from .errors import Refusal
from .toml_files import read_toml
from .validation import Invalid, Rule, Table, after, before, within
from .venv_step import OLD_LINK, activated, as_written

NO_CHECK = (
    'No check is set or detected. In .wavedeck/config.toml, under [gates], set check = ["make test"] '
    "with your own test command, or check = [] to merge unchecked work."
)
SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
DURATION_PART = re.compile(r"\s*+(\d++(?:\.\d++)?)\s*+(ms|s|m|h|d)\s*+")
# Wide enough for numbers that were meant as "no limit", and still within what timers and memory take.
MAX_DAYS = 100_000
MAX_AGENTS = 1_000_000
MAX_RESTARTS = 1_000_000_000
MAX_PROFILES = MAX_HOSTS = 200
LOCAL = "local"  # This machine's name under [hosts].
HOST_KINDS = ("ssh", "prefix", "container", "kubernetes")
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 1000


def _seconds(value: object) -> object:
    if not isinstance(value, str) or not re.fullmatch(f"(?:{DURATION_PART.pattern})+", value):
        raise ValueError('write a duration such as "30s", "15m" or "1h30m"')
    seconds = sum(float(count) * SECONDS_IN[unit] for count, unit in DURATION_PART.findall(value))
    if not SECONDS_IN["ms"] <= seconds <= MAX_DAYS * SECONDS_IN["d"]:
        raise ValueError(f'outside the limits of "1ms" and "{MAX_DAYS}d"')
    return seconds


def _seconds_or_never(value: object) -> object:
    try:
        return None if value == "never" else _seconds(value)
    except ValueError as fault:
        raise ValueError(f'{fault}, or "never"') from None


def _regex(pattern: str) -> str:
    from .regex_limits import safe_regex  # Few set a pattern, and every command reads the settings.

    return safe_regex(pattern)


def _short(path: str) -> str:
    longest = max(len(name.encode()) for name in path.split("/"))
    if len(path.encode()) > MAX_PATH_BYTES or longest > MAX_NAME_BYTES:
        raise ValueError(f"over the limit of {MAX_PATH_BYTES} bytes, or of {MAX_NAME_BYTES} between slashes")
    return path


def _inside_repository(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts or not path:
        raise ValueError("give a path inside the repository, relative to its root")
    return path


def _copied(pattern: str) -> str:
    if not "".join(PurePosixPath(_inside_repository(pattern)).parts).strip("*"):
        raise ValueError(f'"{pattern}" would copy the whole checkout. Name the files, such as ".env"')
    return _glob(pattern)


def _glob(pattern: str) -> str:
    parts = PurePosixPath(_inside_repository(pattern)).parts
    if any("**" in part and part != "**" for part in parts):
        raise ValueError('** must stand alone between slashes, as in "**/.env"')
    if parts.count("**") > 2:
        raise ValueError("over the limit of two ** in a pattern")
    return pattern


def _use(value: object) -> object:
    if value != "auto" and not isinstance(value, bool):
        raise ValueError('write "auto", true or false')
    return value


def _hosts(value: object) -> object:
    if value in ("public", "none", "host"):
        return value
    if not isinstance(value, list | tuple):
        raise ValueError('write "public", "none", "host", or a list of names such as ["example.com"]')
    for name in value:
        if not re.fullmatch(
            r"(\*\.)?[\w-]+(\.[\w-]+)*|[\da-f]*:[\da-f]*:[\da-f:.]*", str(name), re.IGNORECASE
        ):
            raise ValueError(f'{name!r} is no host name. Write one as "example.com" or "*.example.com"')
    return tuple(str(name).lower() for name in value)


def _shown_path(path: str) -> str:
    if not path.strip("/") or "\0" in path or re.match(r"~[^/]", path):
        raise ValueError('name a file or a folder, such as "~/.sdkman" or "/opt/data"')
    return path


def _variable(name: str) -> str:
    if not re.fullmatch(r"[\w*.-]+", name):
        raise ValueError('give only the name of a variable, such as "DATABASE_URL" or "AWS_*"')
    return name


def _argument(word: str) -> str:
    if not re.fullmatch(r"[^\s\0-][^\s\0]*", word):
        raise ValueError("write one word, which does not start with -")
    return word


def _host_name(name: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9][\w.-]{0,31}", name, re.ASCII):
        raise ValueError("name a host with at most 32 letters, digits, dots, - and _, such as [hosts.big]")
    return name


def _command(words: list[str]) -> list[str]:
    if words and (not words[0] or ("/" not in words[0] and " " in words[0])):
        raise ValueError('write a list of words, the program first, such as ["srun", "--overlap"]')
    return words


Duration = Annotated[float, before(_seconds)]
Name = Annotated[str, after(_short)]
OneOrMany = before(lambda value: [value] if isinstance(value, str) else value)
Strings = Annotated[list[str], OneOrMany]
Argument = Annotated[Name, after(_argument)]
HostName = Annotated[str, after(_host_name)]
PrefixWords = Annotated[Strings, after(_command)]


class Section(Table):
    @classmethod
    def _home_of(cls, key: str) -> str | None:
        if key in Settings.known_keys():
            return "it belongs at the top of the file, above any [table]"
        tables = {name: table for name, table in Settings().by_key().items() if isinstance(table, Section)}
        homes = (name for name, table in tables.items() if key in table.known_keys())
        return " or ".join(f"it belongs under [{name}]" for name in homes) or None


TrackerKind = Literal[
    "markdown", "backlog-md", "beads", "taskmaster", "yoi", "tk", "github", "script",
    "spec-kit", "kiro", "openspec", "ralph",
]  # fmt: skip


class TrackerSettings(Section):
    kind: TrackerKind | None = None
    path: Name | None = None
    command: Strings = field(default_factory=list)
    repo: Name | None = None
    parallel: bool = False
    statuses: dict[str, Status] = field(default_factory=dict)


class AgentSettings(Section):
    use: Name = "claude"
    reviewer: Name | None = None
    fixer: Name | None = None
    fallback: Name | None = None
    model: Name | None = None
    reviewer_model: Name | None = None
    allow: Strings = field(default_factory=list)

    @property
    def named(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.use, self.reviewer, self.fixer, self.fallback))))

    def for_role(self, role: str) -> str:
        return {"reviewer": self.reviewer, "fixer": self.fixer}.get(role) or self.use

    def model_for(self, role: str, agent: str) -> str | None:
        """`model` is for the agent `use` alone, and `reviewer_model` for the reviewer."""
        if role == "reviewer" and agent == self.for_role(role) and self.reviewer_model:
            return self.reviewer_model
        return self.model if agent == self.use else None


class GateSettings(Section):
    setup: Annotated[list[Annotated[str, after(as_written)]], OneOrMany] = field(default_factory=list)
    check: Strings | None = None
    copy: Annotated[list[Annotated[Name, after(_copied)]], OneOrMany] = field(default_factory=list)
    inputs: Annotated[list[Annotated[Name, after(_glob)]], OneOrMany] | None = None
    timeout: Duration = 15 * 60
    parallel: bool = True

    @classmethod
    def _upgraded(cls, table: dict[str, Any]) -> dict[str, Any]:
        """The check that `init` wrote with the link changes too, so no pass made through the link counts."""
        if all(isinstance(table.get(key), list) for key in ("setup", "check")):
            for link in filter(None, (OLD_LINK.fullmatch(str(command)) for command in table["setup"])):
                checks = [activated(link[1], c) if f"{link[1]}/bin/" in str(c) else c for c in table["check"]]
                return {**table, "check": checks}
        return table


class ShipSettings(Section):
    via: Literal["merge", "pr"] = "merge"
    depth: Annotated[int, within(1, 64)] = 4
    method: Literal["merge", "squash", "rebase"] | None = None
    branch: Name | None = None
    message: str | None = None
    poll: Duration = 20


class WatchSettings(Section):
    still_after: Duration = 30
    nudge_after: Duration = 60
    silent_after: Duration = 5 * 60
    stuck_after: Duration = 10 * 60
    deny_after: Duration = 10 * 60
    step_timeout: Duration = 3600
    suspend_after: Annotated[float | None, before(_seconds_or_never)] = 5 * 60
    lost_after: Duration = 15 * 60
    restarts: Annotated[int, within(0, MAX_RESTARTS)] = 2


class BudgetSettings(Section):
    ticket: Annotated[Budget, Rule("PlainValidator", parse_budget)] = Budget(50)
    run: Annotated[Budget, Rule("PlainValidator", parse_budget)] = NO_BUDGET


class SandboxSettings(Section):
    use: Annotated[Literal["auto"] | bool, before(_use)] = "auto"
    network: Annotated[Literal["public", "none", "host"] | tuple[str, ...], before(_hosts)] = "public"
    ports: tuple[Annotated[int, within(1, 65535)], ...] = ()
    read: Annotated[tuple[Annotated[Name, after(_shown_path)], ...], OneOrMany] = ()
    write: Annotated[tuple[Annotated[Name, after(_shown_path)], ...], OneOrMany] = ()
    env: Annotated[tuple[Annotated[str, after(_variable)], ...], OneOrMany] = ()

    @property
    def reaches_public(self) -> bool:
        return self.network == "public" or (isinstance(self.network, tuple) and "public" in self.network)


class ContainerSettings(Section):
    image: Argument
    engine: Literal["docker", "podman"] | None = None
    options: Strings = field(default_factory=list)


class KubernetesSettings(Section):
    image: Argument | None = None
    namespace: Argument | None = None
    context: Name | None = None
    manifest: Name | None = None


class HostSettings(Section):
    ssh: Argument | None = None
    prefix: PrefixWords = field(default_factory=list)
    terminal_prefix: PrefixWords = field(default_factory=list)
    container: ContainerSettings | None = None
    kubernetes: KubernetesSettings | None = None
    max_agents: Annotated[int, within(0, MAX_AGENTS)] = 4
    python: Argument = "python3"
    path: Strings = field(default_factory=list)

    @property
    def has_containers(self) -> bool:
        """Each holds one work folder, and is its sandbox."""
        return bool(self.container or self.kubernetes)

    def fault(self, name: str) -> str | None:
        """Asked only once the files are laid together, since each may give a part."""
        if name == LOCAL:
            return "this machine takes only max_agents" if self.given - {"max_agents"} else None
        kinds = [kind for kind in HOST_KINDS if getattr(self, kind)]
        if len(kinds) != 1:
            return f"set exactly one of {', '.join(kinds or HOST_KINDS)}"
        if self.kubernetes and not (self.kubernetes.image or self.kubernetes.manifest):
            return "kubernetes needs an image or a manifest"
        return "terminal_prefix goes only with prefix" if self.terminal_prefix and not self.prefix else None


class NotifySettings(Section):
    bell: bool = True
    command: Strings = field(default_factory=list)


class ConsoleSettings(Section):
    theme: Name = "dark"


class Settings(Section):
    base: Name | None = None
    max_agents: Annotated[int, within(1, MAX_AGENTS)] = 4
    schedule: Literal["flow", "waves", "serial"] = "flow"
    stack: bool = False
    id_pattern: Annotated[str, after(_regex)] | None = None
    template: Name | None = None
    tracker: TrackerSettings = field(default_factory=TrackerSettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
    agents: dict[str, dict[str, Any]] = field(default_factory=dict, metadata={"max_length": MAX_PROFILES})
    gates: GateSettings = field(default_factory=GateSettings)
    ship: ShipSettings = field(default_factory=ShipSettings)
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    hosts: dict[HostName, HostSettings] = field(default_factory=dict, metadata={"max_length": MAX_HOSTS})
    watch: WatchSettings = field(default_factory=WatchSettings)
    budget: BudgetSettings = field(default_factory=BudgetSettings)
    notify: NotifySettings = field(default_factory=NotifySettings)
    console: ConsoleSettings = field(default_factory=ConsoleSettings)
    keys: dict[str, str] = field(default_factory=dict)

    @property
    def other_hosts(self) -> dict[str, HostSettings]:
        return {name: host for name, host in self.hosts.items() if name != LOCAL}

    @property
    def working_hosts(self) -> dict[str, HostSettings]:
        """The other hosts that take work."""
        return {name: host for name, host in self.other_hosts.items() if host.max_agents}

    @property
    def awaits_operator(self) -> bool:
        """A dialog waits even with no console open: the operator is sent word, or has said for how long."""
        return bool(self.notify.command) or "deny_after" in self.watch.given


def overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key; any other value replaces the one beneath it."""
    merged = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = overlay(merged[key], value) if both_tables else value
    return merged


def load_settings(files: Iterable[Path]) -> Settings:
    """Later files win. Each is checked alone, so that a fault names the file that holds it."""
    merged: dict[str, Any] = {}
    with_hosts = []
    for path in filter(Path.exists, files):
        table = read_toml(path)
        merged = overlay(merged, table)
        with_hosts += [str(path)] if "hosts" in table else []
        try:
            Settings.validate(table)
            Settings.validate(merged)  # Together, they may be over a limit.
        except Invalid as error:
            raise Refusal(f"{path}: {error}. Correct the file and try again.") from None
    settings = Settings.validate(merged)
    if fault := _fault_of_hosts(settings.hosts, settings.sandbox):
        raise Refusal(f"{' and '.join(with_hosts)}: {fault}. Correct the file and try again.")
    return settings


def _fault_of_hosts(hosts: dict[str, HostSettings], sandbox: SandboxSettings) -> str | None:
    for name, host in hosts.items():
        if fault := host.fault(name):
            return f"hosts.{name}: {fault}"
        if (
            host.has_containers
            and host.max_agents
            and not (sandbox.reaches_public or sandbox.network == "host")
        ):
            return (
                f"hosts.{name}: a container has the network that its engine gives it, so `network` under "
                "[sandbox] cannot narrow it. Remove one of the two"
            )
    if LOCAL in hosts and not any(host.max_agents for host in hosts.values()):
        return "hosts: max_agents is 0 on every host, so nothing could run"
    return None
