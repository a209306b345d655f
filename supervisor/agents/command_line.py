"""Works out how to start an agent, and how to hand it a prompt."""

import json
import re
import shlex
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from ..errors import Refusal
from .allowlist import DENIED, Exact, WithOptions, allowed_commands
from .profile import PLACEHOLDER, Profile
from .reading_commands import reading_regexes
from .screen.keystrokes import safe_message

PROMPT_FILE, MESSAGE_FILE, REPORT_FILE, HOOKS_FILE = "prompt.md", "message.md", "report.json", "hooks.jsonl"


@dataclass(frozen=True)
class LaunchPlan:
    argv: list[str]
    env: dict[str, str]  # To lay over the environment.
    files: dict[Path, str]  # To write first.
    conversation: str | None  # None if the program cannot resume, or if a hook will tell.
    paste: str = ""  # The prompt, if it cannot be an argument: deliver it once the input box is there.


@dataclass(frozen=True)
class UsageOutlet:
    file: str  # To which the agent is to write what it spends.
    passed_on: Mapping[str, object]  # The user's own setting, which must go on working.


def _is_whole(profile: Profile) -> bool:
    """A command that places the prompt itself is taken to be the whole command line."""
    return any(map(PLACEHOLDER.search, profile.command))


def is_resumable(profile: Profile) -> bool:
    return bool(profile.resume or profile.protocol == "acp") and not _is_whole(profile)


def plan_launch(
    profile: Profile,
    *,
    role: str,
    exchange: Path,
    folder: Path,
    git_dir: Path,
    prompt: str,
    conversation: str | None,
    allowed: Sequence[str],
    wavedeck: str,
    model: str | None = None,
    confined: bool = False,
    usage: UsageOutlet | None = None,
) -> LaunchPlan:
    """With a `conversation`, `prompt` is what it is told on resuming, and the prompt file is left alone.

    With no `prompt`, the program is only started.
    """
    if not profile.command:
        raise Refusal(
            f'The agent {profile.name} has no command. Set command = ["…"] under [agents.{profile.name}].'
        )
    check_model(profile, model)
    prompt_file = exchange / (MESSAGE_FILE if conversation else PROMPT_FILE)
    told = message_for(profile, prompt, prompt_file)
    argument = (
        told if len(prompt.encode(errors="replace")) > profile.longest_message else prompt.replace("\0", "")
    )
    whole, speaks_acp = _is_whole(profile), profile.protocol == "acp"
    resuming = bool(conversation) and is_resumable(profile)
    if not resuming:
        named = profile.resume and not (whole or speaks_acp or profile.conversation_from_hooks)
        conversation = str(uuid.uuid4()) if named else None
    values = {
        "prompt": told.rstrip() if profile.interactive else argument,
        "prompt_file": str(prompt_file),
        "conversation": conversation,
        "role": role,
        "model": model,
        "confined": confined,
        "folder": str(folder),
        "exchange": str(exchange),
        "git_dir": str(git_dir),
        "staging_folders": _staging_folders(folder, git_dir),
        # An agent's own rules would take a wildcard in a gate for one of theirs, and know no narrower one.
        "allowed": [
            pattern
            for pattern in allowed_commands(role, allowed, wavedeck)
            if not (isinstance(pattern, Exact) and {"*", "?"} & set(pattern))
            and not isinstance(pattern, WithOptions)
        ],
        "denied": DENIED,
        "usage": usage,
        "reading": reading_regexes(),
    }
    filled = {"prompt": argument, "prompt_file": str(prompt_file)}
    argv = [PLACEHOLDER.sub(lambda found: filled[found[1]], word) for word in profile.command]
    as_argument = bool(prompt and profile.prompt_arguments) and (profile.prompt_on_resume or not resuming)
    if not whole:
        templates = [
            *(profile.resume if resuming else profile.start),
            *profile.arguments,
            *(profile.usage_arguments if usage else []),
            *(profile.model_arguments if model else []),
            *(profile.reviewer if role == "reviewer" else profile.author),
            *(profile.prompt_arguments if as_argument else []),
        ]
        argv += [word for text in templates if (word := fill_template(profile, text, values)) or not text]
    variables = {**(profile.usage_env if usage else {}), **profile.env}
    env = {name: fill_template(profile, template, values) for name, template in variables.items()}
    if speaks_acp:  # Such a program may take an empty variable for a choice.
        env = {name: value for name, value in env.items() if value or not variables[name]}
    files = {exchange / name: fill_template(profile, text, values) for name, text in profile.files.items()}
    return LaunchPlan(
        argv,
        {"WAVEDECK_HOOKS": str(exchange / HOOKS_FILE), **env},
        {**files, prompt_file: prompt},
        conversation,
        paste=told if prompt and profile.interactive and not (whole or as_argument or speaks_acp) else "",
    )


def check_model(profile: Profile, model: str | None) -> None:
    if model is None:
        return
    if not re.fullmatch(r"[^\s-]\S{0,299}", model) or not model.isprintable():
        raise Refusal(f"{model[:80]!r} is no model's name. Give one word, as {profile.name} spells it.")
    cannot = f"The agent {profile.name} cannot be given the model {model}"
    if any(map(PLACEHOLDER.search, profile.command)):
        raise Refusal(f"{cannot}: its `command` is the whole command line. Name the model there instead.")
    if not profile.model_arguments and profile.protocol != "acp":
        flag = 'model_arguments = ["--model", "{{ model }}"]'
        raise Refusal(f"{cannot}: no flag is known for that. Set {flag} under [agents.{profile.name}].")


def takes_model(profile: Profile) -> bool:
    """Whether a chosen model reaches it as it starts."""
    return bool(profile.model_arguments) or any("{{ model" in text for text in profile.env.values())


def _staging_folders(folder: Path, git_dir: Path) -> list[str]:
    """What `git add` in a linked worktree writes to. Not the refs, since the base's lies among them."""
    try:
        own = (folder / (folder / ".git").read_text().removeprefix("gitdir:").strip()).resolve()
    except (OSError, ValueError):
        return []
    return [str(own), str(git_dir / "objects")] if own.parent == git_dir.resolve() / "worktrees" else []


def message_for(profile: Profile, text: str, file: Path) -> str:
    """What to paste: `text` if the input box can take it, or else a pointer to `file`, which holds it."""
    if profile.protocol == "acp":
        return text
    # A terminal that does the line editing itself cuts a line short, on macOS at 1024 bytes.
    longest = profile.longest_message if profile.multiline else min(profile.longest_message, 1000)
    too_long = len(text.encode(errors="replace")) > longest
    if too_long or ("\n" in text.strip() and not profile.multiline):
        text = f"Your instructions are in the file {file} . Read all of it, then do as it says."
    return safe_message(profile, text)


def _json_regex(pattern: str) -> str:
    """A regular expression for a command, inside a JSON string, whose first part fits `pattern`."""
    # Gemini CLI ends each argument with a NUL, and refuses a pattern that repeats a group.
    anything = r"[^\x00]*"
    stem = pattern.removesuffix(" *")
    pieces = json.dumps(stem, ensure_ascii=False)[1:-1].split("*")
    ending = '[ ";]' if stem != pattern else '(?:"| ?(?:&&|[|;]))'
    return anything.join(map(re.escape, pieces)) + ending


def fill_template(profile: Profile, template: str, values: Mapping[str, object]) -> str:
    if "{{" not in template and "{%" not in template:
        return template
    environment = SandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True)
    environment.intercepted_binops, environment.binop_table = frozenset(("*", "**")), {}  # They can be huge.
    environment.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False)
    environment.filters["glob_literal"] = lambda path: re.sub(r"[][*?\\]", r"\\\g<0>", path)
    environment.filters["shell"] = shlex.quote
    environment.filters["json_regex"] = _json_regex
    try:
        return environment.from_string(template).render(values)
    except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError, RecursionError) as error:
        cause = f"{error} is not allowed" if isinstance(error, KeyError) else error
        raise Refusal(f"The profile {profile.name} has a faulty template: {cause}. Correct it.") from None
