"""Gathers what a reviewer must be told of a change, a line for each finding."""

from collections.abc import Sequence

from ....system.git.command import Git, readable
from ....venv_step import VIRTUALENVS
from .check_commands import changed_commands
from .compared_trees import ComparedTrees
from .lost_tests import lost_tests
from .tool_settings import changed_settings

MOST, WIDTH = 20, 200
INSTALLED = (
    "node_modules/.bin/",
    *(f"{venv}/{part}" for venv in VIRTUALENVS for part in ("bin/", "lib/python")),
)


def weakenings(repo: Git, start: str, head: str, commands: Sequence[str]) -> tuple[str, ...]:
    trees = ComparedTrees(repo, start, head)
    found = [*changed_commands(trees, commands), *changed_settings(trees), *lost_tests(trees)]
    if programs := [name for name, (_, new) in trees.changed.items() if new and name.startswith(INSTALLED)]:
        found.append(f"Commits {programs[0]}, where the checks look for their programs")
    if unread := sorted(trees.unread.intersection(trees.changed)):
        found.append(f"Changes {len(unread)} files of the checks that are too large to examine: {unread[0]}")
    lines = [" ".join(readable(line).split())[:WIDTH] for line in dict.fromkeys(found)]
    return (*lines[:MOST], f"And {len(lines) - MOST} more findings") if lines[MOST:] else tuple(lines)
