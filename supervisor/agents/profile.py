"""Profiles: all that is known of an agent program, as data. profiles/generic.toml explains each key."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import field, replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ..errors import Refusal
from ..settings import MAX_PROFILES, Name, OneOrMany, Section, Strings, overlay
from ..toml_files import read_toml
from ..validation import NO_KEY, Invalid, Rule, after, before, within
from .conversation_logs import LogFormat
from .states import PromptKind

if TYPE_CHECKING:
    from pydantic import ValidationInfo

BUILT_IN = Path(__file__).with_name("profiles")
ROOT = "generic"
LEADING_FLAGS = re.compile(r"\(\?([aimsx]+)\)")
NEVER = r"\A(?!)"
MAX_LIKES = 32
PLACEHOLDER = re.compile(r"\{(prompt|prompt_file)\}")


def _compiled(template: str) -> Rule:
    def compile_(source: object, info: "ValidationInfo") -> object:
        if not isinstance(source, str):
            return source
        if source not in (info.context or ()):  # The built-in patterns need no trial.
            from ..regex_limits import safe_regex

            safe_regex(source)
        if flags := LEADING_FLAGS.match(source):  # They are allowed only at the start of the whole pattern.
            source = f"(?{flags[1]}:{source[flags.end() :]})"
        try:
            return re.compile(template.format(source) if source else NEVER, re.MULTILINE)
        except re.error as error:
            raise ValueError(f"not a regular expression ({error.msg})") from None

    return before(compile_)


Pattern = Annotated[re.Pattern[str], _compiled("{}")]
Words = Annotated[re.Pattern[str], _compiled("(?i:{})")]
# Matches from the start of the lowest line that it can, which is the group `found`.
Lowest = Annotated[re.Pattern[str], _compiled(r"(?s:.*)\n(?P<found>{})")]
# Matches whole lines, with the line break before them.
Lines = Annotated[re.Pattern[str], _compiled(r"\n(?:{})$")]


class ScreenRules(Section):
    falls_back: bool
    box: Annotated[list[Lowest], OneOrMany]
    footer_lines: Annotated[int, within(0, 1_000_000)]
    echoes_box: bool
    placeholder: Pattern
    notice: Lines
    entry: Lowest
    busy_footer: Pattern
    busy_entry: Pattern
    busy_status: Pattern
    busy_title: Pattern
    retrying: Words
    tool_output: Pattern
    failed: Pattern
    failed_turn: Pattern
    parting: Words
    unpaid: Words
    limit: Words
    login: Words
    outage: Words
    turn_end: Lines
    at_rest: Pattern
    side_panel: Pattern
    noise: Pattern


class DialogRules(Section):
    top: Lowest
    modal: Lowest
    over_box: Pattern
    keeps_box: bool
    tool_input: Pattern
    tool_focus: Words
    drawn: Words
    buttons: Pattern
    hint: Words
    line: Pattern
    unfinished: Lowest
    pager: Pattern
    kinds: dict[PromptKind, Words]
    routine: Pattern
    give_up: Words
    marks: list[str]


class KeyRules(Section):
    digits: bool
    approve: Words
    widening: Words
    refuse: Words
    stop: Words
    reject: list[str]
    free_text: Words
    open_free_text: list[str]
    focus_tool: list[str]


def _below_home(name: str) -> str:
    if PurePath(name).is_absolute() or ".." in PurePath(name).parts or not PurePath(name).parts:
        raise ValueError("must be a path from the home folder, as in .config/agent")
    return name


FromHome = Annotated[str, after(_below_home)]


class Vendor(Section):
    keys: Strings = field(default_factory=list)
    env: Strings = field(default_factory=list)
    hosts: Strings = field(default_factory=list)
    when: str = ""
    folder: str = ""


class SandboxRules(Vendor):
    program: str
    uses: Strings
    vendors: dict[str, Vendor]
    urls: Strings
    names_variables: Strings
    key_helpers: Strings
    names_files: Strings
    keyless: Strings
    read: Strings
    quiet_hosts: Strings
    set: dict[str, str]
    folders: dict[FromHome, str]
    settings: Annotated[list[FromHome], OneOrMany]
    checkout: dict[str, FromHome]
    env_files: Annotated[list[FromHome], OneOrMany]
    drop: Strings
    commands: Strings
    home: dict[FromHome, str]
    login: list[str]
    login_file: Literal[""] | FromHome
    login_shared_as: Literal["file", "folder", "link"]
    login_locks: list[FromHome]

    def _check(self) -> None:
        if unknown := [name for name in self.uses if name not in self.vendors]:
            raise ValueError(f"uses: {unknown[0]!r} is not one of {', '.join(self.vendors)}")


TokenCounts = Literal["", "turn", "last-request", "process", "session"]


class AcpRules(Section):
    auth_method: str
    mode: str
    options: dict[str, str]
    unasked_commands: Literal["stop", "allow"]
    never_ask: Strings
    model_variable: str
    tools: dict[str, Literal["read", "search", "edit", "delete", "move", "execute", "think", "other"]]
    guarded: Strings
    failed: Pattern
    retrying: Pattern
    token_counts: TokenCounts


class Profile(Section):
    name: str
    command: Annotated[list[str], OneOrMany]
    protocol: Literal["terminal", "acp"]
    interactive: bool
    tried_on: str
    version_arguments: list[str]
    since: dict[str, Annotated[str, Rule("Field", pattern=r"^\d+(\.\d+)+$")]]
    arguments: list[str]
    model_arguments: list[str]
    start: list[str]
    resume: list[str]
    author: list[str]
    reviewer: list[str]
    reviewer_may_ask: bool
    prompt_arguments: list[str]
    prompt_on_resume: bool
    history_shown: Pattern
    conversation_from_hooks: bool
    multiline: bool
    longest_message: Annotated[int, within(1, 1_000_000_000)]
    env: dict[str, str]
    files: dict[Name, str]
    conversation_log: LogFormat
    usage_source: Literal["", "claude", "codex", "gemini", "aider", "cline", "kimi"]
    usage_arguments: list[str]
    usage_env: dict[str, str]
    usage_settings: Strings
    usage_yields_to: Strings
    usage_passes_on: str
    transcript: Name
    last_answer: Lowest
    sandbox: SandboxRules
    screen: ScreenRules
    dialog: DialogRules
    keys: KeyRules
    acp: AcpRules
    # This profile with the generic rules for a screen, if it has rules of its own.
    fallback: Annotated["Profile | None", Rule("PlainValidator", lambda given: given)] = field(
        default=None, metadata=NO_KEY
    )

    def _check(self) -> None:
        takes_prompt = self.prompt_arguments or any(map(PLACEHOLDER.search, self.command))
        if self.protocol == "acp" and (takes_prompt or not self.interactive):
            raise ValueError(
                'with protocol = "acp" the prompt goes by the protocol, so leave out {prompt}, '
                "{prompt_file}, prompt_arguments, interactive = false, and any `like` that brings them"
            )

    @property
    def program(self) -> str:
        return PurePath(self.command[0]).name if self.command else ""

    @property
    def never_asks(self) -> str:
        """Why it may not run outside a sandbox, if that is so."""
        named = {re.sub(r"(?<=.)(?:@|==).*", "", PurePath(word).name) for word in self.command}
        if (
            self.protocol != "acp"
            or self.acp.unasked_commands == "allow"
            or not named & {*self.acp.never_ask}
        ):
            return ""
        return (
            f"{self.name} runs every command without asking, and would not be in a sandbox. Set use = true "
            f'under [sandbox], or to accept that, unasked_commands = "allow" under [agents.{self.name}.acp].'
        )

    @property
    def own_usage_record(self) -> str:
        """Each record is found in a way that works under one protocol only."""
        return self.usage_source * ((self.protocol == "acp") == (self.usage_source in ("cline", "kimi")))

    @property
    def version_command(self) -> list[str]:
        """Empty when the program is not known to answer one."""
        return [*self.command[:1], *self.version_arguments] if self.version_arguments else []


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


def _is_another_program(table: dict[str, Any], built_in: dict[str, Any]) -> bool:
    """A command that says nothing of the protocol is one for a terminal, whatever its table is named."""
    if built_in.get("protocol") != "acp" or "protocol" in table:
        return False
    words = {PurePath(word).name for word in _texts(table.get("command", built_in["command"]))}
    return "like" in table or built_in["command"][-1] not in words


def load_profiles(overrides: Mapping[str, dict[str, Any]], user_folder: Path) -> Mapping[str, Profile]:
    """The built-in profiles, under the user's files, under the `[agents.NAME]` tables of the settings."""
    tables: dict[str, dict[str, Any]] = {}
    origins: dict[str, str] = {}
    own_files = sorted(user_folder.glob("agents/*.toml"))
    if len(own_files) > MAX_PROFILES:
        raise Refusal(f"{user_folder / 'agents'} is over the limit of {MAX_PROFILES} profiles. Remove some.")
    for path in sorted(BUILT_IN.glob("*.toml")):
        tables[path.stem], origins[path.stem] = read_toml(path), str(path)
    built_in = set(_texts(tables))
    users: dict[str, dict[str, Any]] = {}
    for path in own_files:
        users[path.stem], origins[path.stem] = read_toml(path), str(path)
    for name, table in overrides.items():
        users[name] = overlay(users.get(name, {}), table)
        origins[name] = f"[agents.{name}] in the settings (config.toml)"
    for name, table in users.items():
        under = tables.get(name, {})
        tables[name] = overlay({} if _is_another_program(table, under) else under, table)

    resolved: dict[str, dict[str, Any]] = {}
    profiles: dict[str, Profile] = {}

    def resolve(name: str, heirs: tuple[str, ...]) -> dict[str, Any]:
        if name not in resolved:
            own = {**tables[name], "name": name}
            like = own.pop("like", None if name == ROOT else ROOT)
            if like in (*heirs, name):
                circle = " -> ".join((*heirs, name, str(like)))
                raise Refusal(f"{origins[name]}: `like` goes in a circle ({circle}). Name another profile.")
            if len(heirs) > MAX_LIKES:
                raise Refusal(
                    f"{origins[heirs[0]]}: `like` leads through over the limit of {MAX_LIKES} profiles."
                )
            if like is not None and str(like) not in tables:
                raise Refusal(f"{origins[name]}: like = {like!r} is not one of {', '.join(sorted(tables))}.")
            if like == ROOT and own.get("protocol") == "acp":  # The user may run a program of theirs as that.
                own = {"interactive": True, "prompt_arguments": [], **own}
            resolved[name] = overlay(resolve(str(like), (*heirs, name)) if like else {}, own)
            try:
                profiles[name] = Profile.validate(resolved[name], context=built_in)
            except Invalid as error:
                raise Refusal(f"{origins[name]}: {error}. Correct it and try again.") from None
        return resolved[name]

    for name in tables:
        resolve(name, ())
    screen, dialog = profiles[ROOT].screen, profiles[ROOT].dialog
    for name, profile in profiles.items():
        if profile.screen.falls_back and (profile.screen, profile.dialog) != (screen, dialog):
            profiles[name] = replace(profile, fallback=replace(profile, screen=screen, dialog=dialog))
    return profiles
