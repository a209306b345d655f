"""Warnings about the gates, which both `run` and `doctor` print. Cheap to import."""

import json
import re
from collections.abc import Iterator

from ..project.config import Config
from ..project.detect_gates import detect_checks, detect_setup, source_folders

ASSIGNMENT = re.compile(r"\w+=")
PYTHON_TESTS = re.compile(r"\b(?:pytest|unittest)\b")
# What makes Python import the worktree's own code.
OWN_CODE = re.compile(r"PYTHONPATH|\b(?:uv|poetry|pdm|hatch|pixi|tox|nox|docker|install)\b")


def program_of(command: str) -> str:
    return next((word for word in command.split() if not ASSIGNMENT.match(word)), "")


def gate_doubts(config: Config) -> Iterator[str]:
    """Ways in which a check in a worktree may really test the main checkout."""
    gates, root = config.settings.gates, config.project.root
    commands = "\n".join((*gates.setup, *(gates.check or ())))
    if PYTHON_TESTS.search(commands) and not OWN_CODE.search(commands) and (folders := source_folders(root)):
        yield (
            f"Python would import your installed copy, not a ticket's {folders[0]}/, so broken work may pass."
            f"\nBegin the check with PYTHONPATH={':'.join(folders)}."
        )
    is_usual = set(map(program_of, gates.check or ())) & set(map(program_of, detect_checks(root)))
    if is_usual and "setup" not in gates.model_fields_set and (setup := detect_setup(root)):
        yield (
            "No setup is set, and a fresh worktree has none of the project's dependencies.\n"
            f"Under [gates], set setup = {json.dumps(setup)}, or [] if the checks need none."
        )
