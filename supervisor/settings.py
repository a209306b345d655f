"""Settings: the repository's `.wavedeck/config.toml`, laid over the user's own file."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from .errors import Refusal, closest, explain

NO_CHECK = (
    'No check is set or detected. In .wavedeck/config.toml, under [gates], set check = ["make test"] '
    "with your own test command, or check = [] to merge unchecked work."
)
SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
DURATION_PART = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*")


def _seconds(value: object) -> object:
    if not isinstance(value, str) or not value or DURATION_PART.sub("", value):
        raise ValueError('write a duration such as "30s", "15m" or "1h30m"')
    return sum(float(count) * SECONDS_IN[unit] for count, unit in DURATION_PART.findall(value))


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return pattern


def _inside_repository(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts or not path:
        raise ValueError("give a path inside the repository, relative to its root")
    return path


Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Strings = Annotated[list[str], OneOrMany]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _suggest_keys(cls, given: Any) -> Any:
        known = cls.known_keys()
        if not isinstance(given, dict | cls):
            raise ValueError(f"write it as a [table], with keys among {', '.join(known)}")
        for key in sorted(given.keys() - known) if isinstance(given, dict) else ():
            close = closest(key, known)
            hint = f"did you mean {close[0]}?" if close else f"known keys are {', '.join(known)}"
            raise ValueError(f"unknown key {key} ({_home_of(key) or hint})")
        return given

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


def _home_of(key: str) -> str | None:
    if key in Settings.known_keys():
        return "it belongs at the top of the file, above any [table]"
    tables = (name for name, table in Settings() if isinstance(table, Section) and key in table.known_keys())
    return " or ".join(f"it belongs under [{name}]" for name in tables) or None


class TrackerSettings(Section):
    kind: Literal["markdown", "backlog-md", "beads", "taskmaster", "yoi", "github", "script"] | None = None
    path: str | None = None
    command: Strings = []
    repo: str | None = None
    statuses: dict[str, Literal["backlog", "todo", "doing", "review", "done", "archived"]] = {}


class AgentSettings(Section):
    use: str = "claude"
    reviewer: str | None = None
    fixer: str | None = None
    allow: Strings = []

    def for_role(self, role: str) -> str:
        return {"reviewer": self.reviewer, "fixer": self.fixer}.get(role) or self.use


class GateSettings(Section):
    setup: Strings = []
    check: Strings | None = None
    copied: Annotated[list[Annotated[str, AfterValidator(_inside_repository)]], OneOrMany] = Field(
        default=[], alias="copy"
    )
    timeout: Duration = 15 * 60
    parallel: bool = True


class ShipSettings(Section):
    via: Literal["merge", "pr"] = "merge"
    depth: int = Field(default=4, ge=1, le=64)
    method: Literal["merge", "squash", "rebase"] | None = None
    poll: Duration = 20


class WatchSettings(Section):
    nudge_after: Duration = 60
    silent_after: Duration = 5 * 60
    stuck_after: Duration = 10 * 60
    deny_after: Duration = 10 * 60
    step_timeout: Duration = 3600
    restarts: int = Field(default=2, ge=0)


class NotifySettings(Section):
    bell: bool = True
    command: Strings = []


class ConsoleSettings(Section):
    theme: str = "dark"


class Settings(Section):
    base: str | None = None
    max_agents: int = Field(default=4, ge=1)
    schedule: Literal["flow", "waves", "serial"] = "flow"
    stack: bool = False
    id_pattern: Annotated[str, AfterValidator(_regex)] | None = None
    template: str | None = None
    tracker: TrackerSettings = Field(default_factory=TrackerSettings)
    agent: AgentSettings = Field(default_factory=AgentSettings)
    agents: dict[str, dict[str, Any]] = {}
    gates: GateSettings = Field(default_factory=GateSettings)
    ship: ShipSettings = Field(default_factory=ShipSettings)
    watch: WatchSettings = Field(default_factory=WatchSettings)
    notify: NotifySettings = Field(default_factory=NotifySettings)
    console: ConsoleSettings = Field(default_factory=ConsoleSettings)
    keys: dict[str, str] = {}


def overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key; any other value replaces the one beneath it."""
    merged = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = overlay(merged[key], value) if both_tables else value
    return merged


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, OSError) as error:
        raise Refusal(f"{path}: {error}. Correct the file and try again.") from None


def load_settings(files: Iterable[Path]) -> Settings:
    """Later files win. Each is checked alone, so that a fault names the file that holds it."""
    merged: dict[str, Any] = {}
    for path in filter(Path.exists, files):
        table = read_toml(path)
        try:
            Settings.model_validate(table)
        except ValidationError as error:
            raise Refusal(f"{path}: {explain(error)}. Correct the file and try again.") from None
        merged = overlay(merged, table)
    return Settings.model_validate(merged)
