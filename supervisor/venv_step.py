"""`wavedeck:venv`, the setup step that gives a worktree a virtual environment of its own."""

import re
import shlex
import sys

STEP = "wavedeck:venv"
USUAL_FOLDER = ".venv"
VIRTUALENVS = (USUAL_FOLDER, "venv", "env")
WRITTEN = re.compile(rf"{STEP}(?: (\.?\w[\w.-]*))?")
# Settings are shared, so they hold no path to this installation, which need not be on PATH either.
PROGRAM = shlex.join([sys.executable, "-P", "-m", f"{__package__}.service.project.python.build"])
# What `init` once wrote: a link to the operator's own environment.
OLD_LINK = re.compile(r'ln -sfn "\$\(git rev-parse --git-common-dir\)/\.\./(\.venv|venv|env)" \1')
OWN_ENVIRONMENT = re.compile(
    r"\b(?:uv|poetry|pdm|pipenv|hatch|pixi|tox|nox|docker|virtualenv|conda)\b|-m venv"
)


def venv_command(folder: str) -> str:
    return f"{PROGRAM} {folder}"


def venv_folder(command: str) -> str | None:
    """The folder that a command of setup makes, if it is this step."""
    return command.removeprefix(f"{PROGRAM} ") if command.startswith(f"{PROGRAM} ") else None


def as_run(command: str) -> str:
    step = WRITTEN.fullmatch(command.strip()) or OLD_LINK.fullmatch(command)
    return venv_command(step[1] or USUAL_FOLDER) if step else command


def as_written(command: str) -> str:
    folder = venv_folder(command)
    return command if folder is None else STEP if folder == USUAL_FOLDER else f"{STEP} {folder}"


def activated(folder: str, command: str) -> str:
    """Tests and recipes call the project's scripts by name, so the environment must be on PATH."""
    return f". {folder}/bin/activate && {command}"
