"""What every agent of a repository may run unasked, by its settings and by `approve --always`."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...agents.allowlist import Exact, split_command
from ...agents.command_patterns import check_patterns
from ...agents.reading_commands import GITHUB_READS, TRACKER_READS
from ...errors import Refusal
from ...settings import Settings
from .detect_gates import TASK_RUNNERS
from .paths import Project
from .python.declared import text_of

HEADING = "# Agents run these unasked. `wavedeck approve --always` adds a line; delete one to take it back.\n"


def always_file(project: Project) -> Path:
    """In git's own folder, so it is never committed, and private to the user."""
    return project.state / "allowed-commands"


def keep_always(project: Project, patterns: Sequence[str]) -> None:
    path = always_file(project)
    try:
        before = path.read_bytes() if path.exists() else None
        with path.open("a", encoding="utf-8") as file:
            file.write(HEADING if before is None else "" if before.endswith(b"\n") else "\n")
            file.writelines(f"{pattern}\n" for pattern in patterns)
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}. Nothing was approved.") from None


def chosen_patterns(project: Project, settings: Settings) -> list[str]:
    """Those that differ from one repository to the next."""
    checks = settings.gates.check or []
    kept = [line.strip() for line in text_of(always_file(project)).split("\n")]
    return [
        *check_patterns(checks, "\n".join(_recipes(project.root, checks))),
        *settings.agent.allow,
        *(line for line in kept if line and not line.startswith("#")),
    ]


def granted_patterns(project: Project, settings: Settings) -> list[str]:
    gates = map(Exact, [*settings.gates.setup, *(settings.gates.check or [])])
    tracker = GITHUB_READS if settings.tracker.kind == "github" else TRACKER_READS
    return [*gates, *chosen_patterns(project, settings), *tracker]


def _recipes(root: Path, checks: Sequence[str]) -> Iterator[str]:
    """From the operator's checkout, so that a ticket cannot grant itself a program."""
    words = [word for check in checks for part in split_command(check) or [] for word in part]
    for name in (name for name, runner in TASK_RUNNERS.items() if runner in words):
        rules = dict(re.findall(r"^([\w-]+) *:(?!=)(.*(?:\n[\t ].*)*)", text_of(root / name), re.MULTILINE))
        yield from _reached(words, rules)
    if {"npm", "pnpm", "yarn", "bun"} & set(words):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            yield from _reached(words, dict(json.loads(text_of(root / "package.json"))["scripts"]))


def _reached(words: list[str], rules: dict[str, object]) -> Iterator[str]:
    """The rules that the words name, and those that these name in turn."""
    waiting = list(words)
    for word in waiting:
        if recipe := str(rules.pop(word, "")):
            yield recipe
            waiting += recipe.split()
