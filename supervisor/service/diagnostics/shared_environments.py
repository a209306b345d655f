"""Finds settings that lend the operator's installed packages to a worktree, so that wrong code passes."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ...venv_step import STEP, USUAL_FOLDER, VIRTUALENVS, as_written, venv_command, venv_folder
from ..project.config import Config
from ..project.detect_gates import detect_checks, detect_setup
from ..project.python.operators_env import is_virtualenv
from .setting_lines import place_of
from .shell_parts import parts_of

LINKED = (*VIRTUALENVS, "node_modules", "target", "vendor", "site-packages")
OUTSIDE = re.compile(r"[/~$]|\.\./")
HARM = "so checks would test your checkout's code, and an agent's install would change your own"


def sharing_faults(config: Config) -> Iterator[str]:
    gates, root = config.written.gates, config.project.root
    venvs = [found.parent for found in root.glob("*/pyvenv.cfg")]
    copied = {pattern: name for pattern in gates.copy if (name := _copied_venv(root, pattern))}
    setup = {command: name for command in gates.setup if (name := _lent(root, venvs, command))}
    checks = {command: name for command in gates.check or () if (name := _lent(root, venvs, command))}
    names = [*copied.values(), *setup.values(), *checks.values()]
    kept = [command for command in gates.setup if command not in setup]
    own = [command for name in names for command in _own_instead(root, name)]
    better = f"setup = {json.dumps(list(dict.fromkeys(map(as_written, [*own, *kept]))), ensure_ascii=False)}"
    for pattern, name in copied.items():
        rest = json.dumps([other for other in gates.copy if other not in copied], ensure_ascii=False)
        yield (
            f"{place_of(config, 'copy')}: `copy` has {pattern}, and the copy of {name} still leads to yours, "
            f"{HARM}.\nChange that line to copy = {rest}, and under [gates] set {better}"
        )
    for command, name in setup.items():
        yield (
            f"{place_of(config, 'setup')}: `{command}` shares your {name}, {HARM}.\n"
            f"Change that line to {better}"
        )
    for command, name in checks.items():
        usual = json.dumps(detect_checks(root) or ["…"], ensure_ascii=False)
        yield (
            f"{place_of(config, 'check')}: `{command}` uses your {name}, {HARM}.\n"
            f"Change that line to check = {usual}, and under [gates] set {better}"
        )


def _own_instead(root: Path, name: str) -> list[str]:
    if name in ("node_modules", "target", "vendor"):
        return detect_setup(root)
    return [venv_command(USUAL_FOLDER if name == "site-packages" else name)]


def _copied_venv(root: Path, pattern: str) -> str | None:
    """A virtual environment holds absolute paths, in its scripts and in each editable install."""
    # A search of the whole tree would slow every `run`, and the environment nearly always lies at the top.
    near = PurePosixPath(*(part for part in PurePosixPath(pattern).parts if part != "**"))
    for found in root.glob(str(near)) if near.parts else ():
        above = [folder for folder in found.parents if folder.is_relative_to(root)]
        below = [config.parent for config in found.glob("*/pyvenv.cfg")] if found.is_dir() else []
        if venv := next(filter(is_virtualenv, (found, *above, *below)), None):
            return venv.name
    return None


def _lent(root: Path, venvs: list[Path], command: str) -> str | None:
    """The name of the environment that a command reaches out for."""
    if venv_folder(command) or command.startswith(STEP):
        return None
    parts = parts_of(command)
    moves = any(part.program == "cd" for part in parts)
    for part in parts:
        paths = [word for word in part.words[1:] if not word.startswith("-")]
        if part.program == "ln" and paths and OUTSIDE.match(paths[0]) and not (moves and paths[0][0] == "."):
            names = (PurePosixPath(path.removesuffix("/*")).name for path in paths)
            shared = [name for name in names if name in LINKED or root / name in venvs]
            if shared and not paths[0].startswith(("$PWD/", "${PWD}/")):
                return shared[-1]
    expanded = re.sub(r"\$HOME\b|\$\{HOME\}|~(?=/)", lambda _: os.path.expanduser("~"), command)
    asks_git = re.search(r"--git-common-dir|worktree list", command)
    for venv in venvs:
        above = r"|(?:\.\.|\)\"?|\$\{?(?!PWD)\w+\}?\"?)" if asks_git else "" if moves else r"|\.\./\.\."
        if re.search(rf"(?:{re.escape(str(root))}{above})/{re.escape(venv.name)}(?![\w.-])", expanded):
            return venv.name
    return None
