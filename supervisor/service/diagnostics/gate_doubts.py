"""Warnings about the gates, which both `run` and `doctor` print. Cheap to import."""

import json
import os
import re
from collections.abc import Iterable, Iterator

from ...venv_step import OLD_LINK, OWN_ENVIRONMENT, as_written, venv_folder
from ..project.config import Config
from ..project.detect_gates import detect_checks, detect_setup
from ..project.python.declared import PythonProject
from .setting_lines import gate_setting, place_of
from .shell_parts import parts_of

PYTHON_TESTS = re.compile(r"\b(?:pytest|unittest)\b|^PYTHONPATH=\S+ (?:make|just) ", re.MULTILINE)


def gate_doubts(config: Config) -> Iterator[str]:
    """Ways in which a check in a worktree may lack its own dependencies, or use the operator's."""
    gates, root = config.settings.gates, config.root
    written = gate_setting(config, "setup")[1] if gates.setup else None
    if any(map(OLD_LINK.fullmatch, [written] if isinstance(written, str) else written or ())):
        yield (
            f"{place_of(config, 'setup')}: the `ln -sfn` that an earlier `init` wrote would share your "
            "environment, so each worktree gets its own instead.\n"
            f"Change that line to setup = {_listed(gates.setup)}"
        )
    for pattern in gates.inputs or ():
        if not (os.path.lexists(root / pattern) or any(root.glob(pattern))):
            yield (
                f'{place_of(config, "inputs")}: "{pattern}" matches no file. '
                "If it is misspelt, gates will keep a setup that is out of date."
            )
    if config.written.gates.check is None or any(map(venv_folder, gates.setup)):
        return
    commands, setup = "\n".join((*gates.setup, *(gates.check or ()))), detect_setup(root)
    if PYTHON_TESTS.search(commands) and not OWN_ENVIRONMENT.search(commands):
        if any(map(venv_folder, setup)) and PythonProject(root).declares_anything:
            yield (
                f"{place_of(config, 'check')}: no setup gives a worktree its own Python environment. "
                "If the project is installed in yours, broken work may pass.\n"
                f"Change that line to check = {_listed(detect_checks(root))}, "
                f"and set setup = {_listed(setup)}"
            )
        return
    is_usual = _programs(gates.check or ()) & _programs(detect_checks(root))
    if is_usual and setup and "setup" not in gates.given:
        yield (
            "No setup is set, and a fresh worktree has none of the project's dependencies.\n"
            f"Under [gates], set setup = {_listed(setup)}, or [] if the checks need none."
        )


def _listed(commands: Iterable[str]) -> str:
    return json.dumps(list(map(as_written, commands)), ensure_ascii=False)


def _programs(commands: Iterable[str]) -> set[str]:
    return {part.program for command in commands for part in parts_of(command)}
